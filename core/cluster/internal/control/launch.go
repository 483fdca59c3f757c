package control

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/galestream/gale/core/cluster/internal/settings"
)

// Platform is what this machine runs.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// A Launch is how a daemon starts a topology's program.
type Launch struct {
	Config settings.Config
	// ConfigFile is where Config is to be written for the program.
	ConfigFile string
	Name, Dir  string
	Slot       Slot
	Submission uint64
}

// Prepare writes the program's settings, makes its folder, and returns its environment.
func (l Launch) Prepare() ([]string, error) {
	text, err := l.Config.Marshal()
	if err == nil {
		err = os.WriteFile(l.ConfigFile, text, 0o600)
	}
	if err == nil {
		err = os.MkdirAll(l.Dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare a worker's folder: %w", err)
	}
	// These were meant for the daemon, and would override the file.
	own := []string{"ETCD", "ETCD_INSECURE", "BLOBS", "CREDENTIALS", "LISTEN", "ADVERTISE", "WORKERS", "CHECK"}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(own, func(name string) bool { return strings.HasPrefix(variable, "GALE_"+name+"=") })
	})
	for _, name := range slices.Sorted(maps.Keys(l.Config.Supervisor.Env)) {
		env = append(env, name+"="+l.Config.Supervisor.Env[name])
	}
	return append(env, "GALE_WORKER=1", "GALE_CONFIG="+l.ConfigFile, "GALE_NAME="+l.Name, "GALE_DIR="+l.Dir,
		"GALE_SLOT="+string(l.Slot), "GALE_SUBMISSION="+strconv.FormatUint(l.Submission, 10)), nil
}

// PathAdvice returns a line to add to a program's complaint if that is of a missing file.
func PathAdvice(complaint, host string) string {
	if !strings.Contains(complaint, "no such file") && !strings.Contains(complaint, "no file") && !strings.Contains(complaint, "not exist") {
		return ""
	}
	return fmt.Sprintf("\nThe program ran in an empty folder on %s, where no relative path resolves. "+
		"Paths must be absolute, and valid on the machines of Nimbus and of all supervisors.", host)
}

// CopyVerified copies a binary, closes from, and fails unless the binary has that SHA-256.
func CopyVerified(to io.Writer, from io.ReadCloser, hash string) error {
	digest := sha256.New()
	_, err := io.Copy(io.MultiWriter(to, digest), from)
	if err = errors.Join(err, from.Close()); err == nil && hex.EncodeToString(digest.Sum(nil)) != hash {
		return errors.New("it is damaged in the blob store; submit it again")
	}
	return err
}
