//go:build linux || darwin

package shim

import (
	"errors"
	"os"
	"syscall"
)

// tryLock returns a file that holds a lock until every copy of its descriptor is closed.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrRunning
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// keepLockPrivate keeps the inherited lock from the worker, whose children could hold it for ever.
func keepLockPrivate() { syscall.CloseOnExec(3) }
