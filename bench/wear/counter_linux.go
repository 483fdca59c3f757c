package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// bytesWritten reads the counter of the block device that holds dir.
func bytesWritten(dir string) (int64, error) {
	const sectorsWritten, sectorSize = 6, 512 // whatever the device's own sectors are
	var info unix.Stat_t
	if err := unix.Stat(dir, &info); err != nil {
		return 0, err
	}
	device := uint64(info.Dev) //nolint:unconvert // its type differs from processor to processor
	text, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(device), unix.Minor(device)))
	if err != nil {
		return 0, fmt.Errorf("%s is not on a block device; give a -dir that is: %w", dir, err)
	}
	sectors, err := strconv.ParseInt(strings.Fields(string(text))[sectorsWritten], 10, 64)
	return sectors * sectorSize, err
}

// settle writes out what earlier work has left in memory, so that it is not counted.
func settle() { unix.Sync() }
