package main

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// columns holds the input as Arrow's Parquet writer takes it.
type columns struct {
	times, bytes []int64
	users, pages []parquet.ByteArray
}

func columnsOf(in *input) columns {
	var c columns
	for row := range in.users {
		e := in.event(row)
		c.times = append(c.times, e.Time.UnixMicro())
		c.users = append(c.users, []byte(e.User))
		c.pages = append(c.pages, []byte(e.Page))
		c.bytes = append(c.bytes, e.Bytes)
	}
	return c
}

func parquetColumn(name string, logical schema.LogicalType, physical parquet.Type) schema.Node {
	return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, parquet.Repetitions.Required, logical, physical, -1, -1))
}

var parquetSchema = schema.MustGroup(schema.NewGroupNode("event", parquet.Repetitions.Required, schema.FieldList{
	parquetColumn("time", schema.NewTimestampLogicalType(true, schema.TimeUnitMicros), parquet.Types.Int64),
	parquetColumn("user", schema.StringLogicalType{}, parquet.Types.ByteArray),
	parquetColumn("page", schema.StringLogicalType{}, parquet.Types.ByteArray),
	parquetColumn("bytes", schema.NoLogicalType{}, parquet.Types.Int64),
}, -1))

// parquetFile is the columns as one row group.
func (c columns) parquetFile(codec compress.Compression) content {
	return func(w io.Writer) error {
		properties := parquet.NewWriterProperties(parquet.WithCompression(codec))
		out := file.NewParquetWriter(w, parquetSchema, file.WithWriterProps(properties))
		group := out.AppendRowGroup()
		return errors.Join(
			writeColumn(group, c.times),
			writeColumn(group, c.users),
			writeColumn(group, c.pages),
			writeColumn(group, c.bytes),
			group.Close(),
			out.Close())
	}
}

type columnWriter[T any] interface {
	WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
}

func writeColumn[T any](group file.SerialRowGroupWriter, values []T) error {
	column, err := group.NextColumn()
	if err != nil {
		return err
	}
	_, err = column.(columnWriter[T]).WriteBatch(values, nil, nil)
	return errors.Join(err, column.Close())
}

func snappyParquet(in *input) content { return columnsOf(in).parquetFile(compress.Codecs.Snappy) }

var writingParquet = plainLoop{does: "Encodes with Arrow's writer and zstd, writes and syncs", prepare: func(j *job) (func() error, error) {
	write := columnsOf(j.in).parquetFile(compress.Codecs.Zstd)
	return func() error { return create(filepath.Join(j.dir, "plain"), write) }, nil
}}

// bytesInParquet reads the sum of the column bytes in a folder's files.
func bytesInParquet(dir string) reading {
	return func() (float64, error) {
		paths, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
		if err != nil {
			return 0, err
		}
		var total int64
		for _, path := range paths {
			f, err := file.OpenParquetFile(path, false)
			if err != nil {
				return 0, err
			}
			sum, err := sumColumn(f, "bytes")
			if err := errors.Join(err, f.Close()); err != nil {
				return 0, err
			}
			total += sum
		}
		return float64(total), nil
	}
}

func sumColumn(f *file.Reader, name string) (sum int64, err error) {
	values := make([]int64, 4096)
	definitions := make([]int16, len(values))
	for group := range f.NumRowGroups() {
		column, err := f.RowGroup(group).Column(f.MetaData().Schema.ColumnIndexByName(name))
		if err != nil {
			return 0, err
		}
		for column.HasNext() {
			_, n, err := column.(*file.Int64ColumnChunkReader).ReadBatch(int64(len(values)), values, definitions, nil)
			if err != nil {
				return 0, err
			}
			for _, value := range values[:n] {
				sum += value
			}
		}
	}
	return sum, nil
}
