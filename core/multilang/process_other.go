//go:build !unix

package multilang

import (
	"os"
	"syscall"
)

func isolation() *syscall.SysProcAttr { return nil }

func killGroup(*os.Process) {}
