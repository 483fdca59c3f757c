//go:build !linux && !darwin

package shim

import (
	"errors"
	"os"
)

func tryLock(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func keepLockPrivate() {}
