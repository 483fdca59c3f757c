package keeper

import (
	"encoding/json"
	"os"
)

// WriteJSON is [Replace] with a value.
func WriteJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Replace(path, data)
}

// Replace gives a private file its content in one step.
func Replace(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
