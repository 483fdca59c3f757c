package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
)

// linkCopies gives an input's other partitions the log files of its stored ones, as hard links.
// They then take no more disk or page cache. The broker finds them when it starts again.
func (k *broker) linkCopies(_ context.Context, in input) error {
	// A broker that takes too long to stop is killed, so it should have nothing left to write.
	if err := k.settle(in); err != nil {
		return err
	}
	return k.whileStopped(func() error {
		for partition := in.storedPartitions(); partition < in.partitions(); partition++ {
			from := k.folder(in.name, partition%in.storedPartitions())
			if err := linkPartition(from, k.folder(in.name, partition)); err != nil {
				return err
			}
		}
		return nil
	})
}

// linkPartition replaces a partition's folder. Indexes are copied, since the broker resizes them.
func linkPartition(from, to string) error {
	files, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(to), os.Mkdir(to, 0o755)); err != nil {
		return err
	}
	for _, file := range files {
		place := copyFile
		if filepath.Ext(file.Name()) == ".log" {
			place = os.Link
		}
		if err := place(filepath.Join(from, file.Name()), filepath.Join(to, file.Name())); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o644)
}

// stagger moves the start of each copy to its first offset.
func (k *broker) stagger(ctx context.Context, in input) error {
	var starts kadm.Offsets
	for partition := range in.partitions() {
		starts.Add(kadm.Offset{Topic: in.name, Partition: int32(partition), At: in.firstOffset(partition)})
	}
	deleted, err := k.Admin.DeleteRecords(ctx, starts)
	if err := errors.Join(err, deleted.Error()); err != nil {
		return fmt.Errorf("moving the start of the copies: %w", err)
	}
	return nil
}
