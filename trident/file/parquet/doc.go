// Package parquet writes rows to a folder of Parquet files, each exactly once.
//
// It is the sink of [file.Folder] with another format, and stands apart so that
// only programs that write Parquet link it. docs/files.md has the columns' types.
package parquet
