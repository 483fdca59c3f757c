package protobuf_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/apipb"

	"github.com/galestream/gale/batch/format/protobuf"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestTombstonesWithProtobufKeys(t *testing.T) {
	type row struct{ Name string }
	const value, key = 1, 2
	const header = `syntax = "proto3"; package google.protobuf; `
	server := registrytest.Start(t,
		registrytest.Schema{ID: value, Type: "PROTOBUF", Text: header + `message Api { string name = 1; }`},
		registrytest.Schema{ID: key, Type: "PROTOBUF", Text: header + `message Mixin { string name = 1; }`},
	)
	framed := func(id int, message proto.Message) string {
		const firstMessage = 0
		return string(append(registrytest.Frame(id, firstMessage), lo.Must(proto.Marshal(message))...))
	}
	for _, c := range []struct {
		name      string
		keyFormat bool
		left      []string
	}{
		{"keys of the values' type", false, []string{"", "b", "c"}},
		{"keys of the type that KeyFormat names", true, []string{"a", "c"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := tridenttest.New(t)
			h.Config.Logger = slog.New(slog.DiscardHandler)
			in, topology := tridenttest.NewInput[row](h, 1), trident.New("rows")
			values := protobuf.Format[row](server.Client, new(apipb.Api).ProtoReflect().Descriptor())
			stream := topology.Stream("rows", in.Source(), values).Tombstones("name")
			if c.keyFormat {
				stream.KeyFormat(protobuf.Format[row](server.Client, new(apipb.Mixin).ProtoReflect().Descriptor()))
			}
			table := stream.GroupBy("name").PersistentAggregate("rows", ops.Count())
			for _, name := range []string{"", "a", "b", "c"} {
				in.FeedRaw(0, framed(value, &apipb.Api{Name: name}))
			}
			in.Delete(0, framed(value, &apipb.Api{Name: "a"}))
			in.Delete(0, framed(key, &apipb.Mixin{Name: "b"}))
			in.Delete(0, framed(key, &apipb.Mixin{}))
			// Without a frame, a message may be valid text.
			in.Delete(0, string(lo.Must(proto.Marshal(&apipb.Mixin{Name: "c"}))))
			h.Start(topology)

			left := lo.Map(tridenttest.Rows[row](h, table), func(r row, _ int) string { return r.Name })
			slices.Sort(left)
			if !slices.Equal(left, c.left) {
				t.Errorf("the table has %q, want %q", left, c.left)
			}
			letters := h.DeadLetters()
			unread := lo.CountBy(letters, func(l trident.DeadLetter) bool { return strings.Contains(l.Cause, "its key cannot be read") })
			if unread != len(c.left) {
				t.Errorf("the dead letters are %+v, want one for each row that is left", letters)
			}
		})
	}
}
