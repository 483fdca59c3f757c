package multilang

import (
	"cmp"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/galestream/gale/core"
)

type handshake struct {
	Conf    any              `json:"conf"`
	PIDDir  string           `json:"pidDir"`
	Context handshakeContext `json:"context"`
}

type handshakeContext struct {
	TaskID       core.TaskID            `json:"taskid"`
	ComponentID  string                 `json:"componentid"`
	Components   map[core.TaskID]string `json:"task->component"`
	Streams      []string               `json:"streams"`
	OutputFields map[string][]string    `json:"stream->outputfields"`
	Targets      nested[grouping]       `json:"stream->target->grouping"`
	Sources      nested[grouping]       `json:"source->stream->grouping"`
	SourceFields nested[[]string]       `json:"source->stream->fields"`
}

type nested[V any] map[string]map[string]V

func (n nested[V]) set(outer, inner string, v V) {
	if n[outer] == nil {
		n[outer] = map[string]V{}
	}
	n[outer][inner] = v
}

type grouping struct {
	Type   string   `json:"type"`
	Fields []string `json:"fields,omitzero"`
}

// stormGrouping names g as Storm's Thrift definition does.
func stormGrouping(g core.Grouping) grouping {
	switch name := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToUpper(g.Name())); name {
	case "FIELDS", "GLOBAL": // Storm's global grouping is one on no fields
		return grouping{"FIELDS", list(g.Fields())}
	case "SHUFFLE", "ALL", "NONE", "DIRECT", "LOCAL_OR_SHUFFLE":
		return grouping{Type: name}
	default:
		return grouping{Type: "CUSTOM_SERIALIZED"}
	}
}

// list returns a slice that is written as [] when it is empty, never as null.
func list[T any](s []T) []T { return append([]T{}, s...) }

// describe returns the task's component, and the task's place in the topology.
func describe(task *core.Task) (self core.Component, c handshakeContext) {
	c = handshakeContext{
		TaskID: task.ID(), ComponentID: task.Component(),
		Components: map[core.TaskID]string{}, Streams: []string{}, OutputFields: map[string][]string{},
		Targets: nested[grouping]{}, Sources: nested[grouping]{}, SourceFields: nested[[]string]{},
	}
	fields := nested[[]string]{}
	for _, component := range task.Topology().Describe().Components {
		if component.ID == c.ComponentID {
			self = component
		}
		for _, id := range component.Tasks {
			c.Components[id] = component.ID
		}
		for _, s := range component.Streams {
			fields.set(component.ID, s.Name, list(s.Fields))
		}
		for _, in := range component.Inputs {
			if in.Source == c.ComponentID {
				c.Targets.set(in.Stream, component.ID, stormGrouping(in.Grouping))
			}
		}
	}
	for _, s := range self.Streams {
		c.Streams = append(c.Streams, s.Name)
		c.OutputFields[s.Name] = fields[self.ID][s.Name]
	}
	for _, in := range self.Inputs {
		c.Sources.set(in.Source, in.Stream, stormGrouping(in.Grouping))
		c.SourceFields.set(in.Source, in.Stream, fields[in.Source][in.Stream])
	}
	return self, c
}

// stormConf returns the task's settings under Storm's names.
func stormConf(task *core.Task, self core.Component, command Command) map[string]any {
	config := task.Config()
	conf := map[string]any{
		"topology.name":                    task.Topology().Name(),
		"topology.debug":                   config.Debug,
		"topology.acker.executors":         max(0, config.Ackers),
		"topology.enable.message.timeouts": config.MessageTimeout > 0,
		"topology.subprocess.timeout.secs": seconds(command.Timeout),
	}
	for name, n := range map[string]int{
		"topology.message.timeout.secs": seconds(config.MessageTimeout),
		"topology.tick.tuple.freq.secs": seconds(self.Tick),
		"topology.max.spout.pending":    cmp.Or(self.MaxPending, config.MaxSpoutPending),
	} {
		conf[name] = nil
		if n > 0 {
			conf[name] = n
		}
	}
	maps.Copy(conf, command.Conf)
	return conf
}

// seconds rounds up, since Storm's times are whole seconds.
func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
