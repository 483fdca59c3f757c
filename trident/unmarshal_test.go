package trident_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/tridenttest"
)

// mailbox reads itself in lower case.
type mailbox string

func (m *mailbox) UnmarshalText(text []byte) error {
	*m = mailbox(strings.ToLower(string(text)))
	return nil
}

func TestRowsAndTombstonesAreReadByTheirKeysType(t *testing.T) {
	type login struct {
		User mailbox
		Peer netip.Addr
	}
	type total struct {
		User  mailbox
		Count int64
	}
	h, topology, in, s := withRows[login](t, 1)
	table := s.Tombstones("user").Each(ops.Filter("peer", netip.Addr.IsPrivate)).GroupBy("user").PersistentAggregate("logins", ops.Count())
	h.Start(topology)
	in.Feed(login{"Ann", netip.MustParseAddr("10.0.0.1")}, login{"ann", netip.MustParseAddr("::1")})
	in.FeedRaw(0, `{"user":"ANN","peer":"10.0.0.2"}`, `{"user":"Bob","peer":"10.0.0.3"}`, `{"user":"cy","peer":"10.0.0.4"}`)
	in.Delete(0, "BOB")
	in.Delete(0, `{"user":"Cy"}`)
	if diff := cmp.Diff([]total{{"ann", 2}}, tridenttest.Rows[total](h, table)); diff != "" {
		t.Error(diff)
	}
}
