package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/samber/lo"
)

// newOutputTable names a table for the sink to create.
func newOutputTable(j *job) error {
	j.output = j.servers.newOutput()
	return nil
}

// selecting reads one number of the job's SQL table, and then empties that to spare the disk.
func selecting(j *job, expression string) reading {
	return func() (float64, error) {
		var got float64
		err := j.servers.db.QueryRow(fmt.Sprintf("SELECT (%s)::float8 FROM %s", expression, j.output)).Scan(&got)
		if err != nil {
			return 0, err
		}
		_, err = j.servers.db.Exec("TRUNCATE " + j.output)
		return got, err
	}
}

var copyingRows = plainLoop{does: "Sends the rows with pgx's COPY", prepare: func(j *job) (func() error, error) {
	events := lo.Times(len(j.in.users), j.in.event)
	values := make([]any, 4)
	source := pgx.CopyFromSlice(len(events), func(row int) ([]any, error) {
		e := events[row]
		return append(values[:0], e.Time, e.User, e.Page, e.Bytes), nil
	})
	return func() error {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, j.servers.postgres.URL)
		if err != nil {
			return err
		}
		_, copyErr := conn.CopyFrom(ctx, pgx.Identifier{j.output}, []string{"time", "user", "page", "bytes"}, source)
		_, dropErr := conn.Exec(ctx, "DROP TABLE "+j.output)
		return errors.Join(copyErr, dropErr, conn.Close(ctx))
	}, nil
}}
