package control

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/internal/settings"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/suggest"
)

// A Submit comes before the bytes of its binary.
type Submit struct {
	// Request is the same on each repeat.
	Request  string            `json:"request"`
	Name     string            `json:"name"`
	Args     []string          `json:"args"`
	Workers  int               `json:"workers"`
	Settings provider.Settings `json:"settings"`
	Size     int64             `json:"size"`
}

// maxArgs is the most bytes that a submission's arguments have.
const maxArgs = 64 << 10

// Check refuses what is wrong with a submission whatever its binary and the cluster.
func (s Submit) Check() error {
	if err := registry.CheckName(s.Name); err != nil {
		return Refuse("%v", err)
	}
	if s.Request == "" {
		return Refuse("the submission has no request id")
	}
	if size := len(strings.Join(s.Args, " ")); size > maxArgs {
		return Refuse("the arguments have %d bytes, and the limit is %d; put them in a file", size, maxArgs)
	}
	for i, arg := range s.Args {
		if !utf8.ValidString(arg) || strings.ContainsRune(arg, 0) {
			return Refuse("argument %d, %.80q, is not text in UTF-8", i+1, arg)
		}
	}
	return checkCounts(s.Workers, s.Settings.Executors)
}

// An Order changes a topology. It says what is to be, so it is safe to repeat.
type Order struct {
	Request string `json:"request"`
	Name    string `json:"name"`
	// Submission is the one that the sender saw. A late repeat must not hit a later one.
	Submission uint64 `json:"submission"`

	Inactive  *bool          `json:"inactive,omitempty"`
	Workers   int            `json:"workers,omitempty"`
	Executors map[string]int `json:"executors,omitempty"`
	Kill      bool           `json:"kill,omitempty"`
	Drop      bool           `json:"drop,omitempty"`
}

// Apply makes the order's change, or refuses it.
func (o Order) Apply(spec *registry.Spec) error {
	if spec.Submission != o.Submission {
		return Refuse("%s has been submitted again meanwhile; look at it, and repeat this if it is still wanted", o.Name)
	}
	if err := checkCounts(o.Workers, o.Executors); err != nil {
		return err
	}
	if spec.Killed && !o.Kill {
		if spec.Binary != "" {
			return Refuse("%s was killed; submit it again to resume from its state", o.Name)
		} else if o.Inactive == nil || *o.Inactive {
			return Refuse("%s was killed; activate it to let its workers join again", o.Name)
		}
	}
	spec.Killed = o.Kill
	if o.Inactive != nil {
		spec.Inactive = *o.Inactive
	}
	if o.Workers > 0 {
		spec.Workers = o.Workers
	}
	if len(o.Executors) > 0 {
		executors := map[string]int{}
		maps.Copy(executors, spec.Settings.Executors)
		maps.Copy(executors, o.Executors)
		spec.Settings.Executors = executors
	}
	return nil
}

// An API is what the leading Nimbus does. Its calls return once the change is in etcd.
type API interface {
	Submit(ctx context.Context, submit Submit, binary io.Reader) (submission uint64, _ error)
	Order(ctx context.Context, order Order) error
}

// checkCounts refuses numbers of workers and executors that no topology can have. Zero workers means no change.
func checkCounts(workers int, executors map[string]int) error {
	if workers < 0 || workers > settings.MaxWorkers {
		return Refuse("a topology cannot have %d workers; ask for 1 to %d", workers, settings.MaxWorkers)
	}
	for _, component := range slices.Sorted(maps.Keys(executors)) {
		if executors[component] < 1 {
			return Refuse("%q cannot have %d executors; ask for at least 1", component, executors[component])
		}
	}
	return nil
}

// CheckExecutors refuses executors that a program with these tasks cannot have.
func CheckExecutors(name string, executors, tasks map[string]int) error {
	for _, id := range slices.Sorted(maps.Keys(executors)) {
		switch {
		case tasks == nil:
			return Refuse("%s chooses its own executors; give a Trident job more workers, or submit it with another Parallelism", name)
		case tasks[id] == 0:
			return Refuse("%s has no component %.80q%s", name, id, suggest.Hint(id, slices.Sorted(maps.Keys(tasks))))
		case executors[id] > tasks[id]:
			return Refuse("%q cannot have %d executors, as its tasks number %d; declare more with Tasks, and submit that program", id, executors[id], tasks[id])
		}
	}
	return nil
}
