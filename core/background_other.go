//go:build !linux

package core

func toBackground() {}
