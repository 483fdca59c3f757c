package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"sync"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/galestream/gale/bench/internal/kafkanode"
	"github.com/galestream/gale/bench/internal/postgresnode"
)

// servers are other processes, whose CPU time does not count. Each starts when an operation first needs it.
type servers struct {
	startKafka, startPostgres func() error

	kafka    *kafkanode.Node
	postgres *postgresnode.Node
	db       *sql.DB
	// outputs counts the names that newOutput has given.
	outputs int
}

func needsKafka(s *servers) error    { return s.startKafka() }
func needsPostgres(s *servers) error { return s.startPostgres() }

func newServers(dir string, port int) *servers {
	s := &servers{}
	s.startKafka = starting("Kafka", func() (err error) {
		s.kafka, err = kafkanode.Start(filepath.Join(dir, "kafka"), port, "log.segment.delete.delay.ms=0")
		return err
	})
	s.startPostgres = starting("PostgreSQL", func() (err error) {
		s.postgres, err = postgresnode.Start(port + 2)
		if err != nil {
			return err
		}
		s.db, err = sql.Open("pgx", s.postgres.URL)
		return err
	})
	return s
}

// starting tries a start once, and logs the cause of a failure, which may be many lines.
func starting(name string, start func() error) func() error {
	return sync.OnceValue(func() error {
		if err := start(); err != nil {
			log.Printf("starting %s: %v", name, err)
			return fmt.Errorf("%s did not start; the cause is in the log above", name)
		}
		return nil
	})
}

func (s *servers) brokers() []string { return []string{s.kafka.Address} }

// newOutput returns a name that no topic or table has had.
func (s *servers) newOutput() string {
	s.outputs++
	return fmt.Sprint("output", s.outputs)
}

func (s *servers) stop() error {
	var err error
	if s.db != nil {
		err = s.db.Close()
	}
	if s.postgres != nil {
		err = errors.Join(err, s.postgres.Stop())
	}
	if s.kafka != nil {
		err = errors.Join(err, s.kafka.Stop())
	}
	return err
}
