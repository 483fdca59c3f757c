// Package process detaches, identifies and ends other processes, on Linux and macOS.
package process
