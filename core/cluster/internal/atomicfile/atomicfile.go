// Package atomicfile writes small files so that a reader never sees a part of one.
package atomicfile

import (
	"encoding/json"
	"os"
)

// WriteJSON is [Write] with a value.
func WriteJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(path, data)
}

// Write gives a private file its content in one step.
func Write(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
