package kafka

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

// recordOverhead is about what a spout or bolt spends on a record besides its key and value.
const recordOverhead = 256

func weight(key, value []byte) int { return len(key) + len(value) + recordOverhead }

// detach copies a key and a value into memory of their own, and keeps nil apart from empty.
func detach(key, value []byte) (ownKey, ownValue []byte) {
	both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
	if key != nil {
		ownKey = both[:len(key):len(key)]
	}
	if value != nil {
		ownValue = both[len(key):]
	}
	return ownKey, ownValue
}

// cannotStart returns the error of a task that has not reached Kafka. On a cluster, tasks start
// whenever a worker comes or goes, so an outage ends only the epoch, and the next tries again.
func cannotStart(task *core.Task, err error) error {
	if task.Epoch() == nil || coordinator.IsPermanent(err) {
		return err
	}
	return fmt.Errorf("%w: %w", provider.ErrEpochEnded, err)
}

// component describes a component that the task's topology is known to have.
func component(task *core.Task, id string) core.Component {
	all := task.Topology().Describe().Components
	return all[slices.IndexFunc(all, func(c core.Component) bool { return c.ID == id })]
}

// streamOf returns the zero Stream if the component has none of that name.
func streamOf(task *core.Task, id, name string) core.Stream {
	for _, stream := range component(task, id).Streams {
		if stream.Name == name {
			return stream
		}
	}
	return core.Stream{}
}
