package protobuf_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry/registrytest"
)

func TestNumericTimesAndTypesThatReadThemselves(t *testing.T) {
	type row struct {
		ShopID formattest.Country
		Count  time.Time
		Rank   time.Time `gale:",unit=date"`
		State  formattest.Status
	}
	record := func(shop string, count int64) []byte {
		b := protowire.AppendString([]byte{0, 0x0a}, shop)
		b = protowire.AppendVarint(append(b, 0x10), protowire.EncodeZigZag(count))
		b = protowire.AppendVarint(append(b, 0x18), 20260201)
		return registrytest.Frame(1, append(b, 0x20, 1)...)
	}
	f := formatOf[row](t, text, orderType)
	formattest.Expect(t, f, record("no", 1769860800), `{"ShopID":"NO","Count":"2026-01-31T12:00:00Z","Rank":"2026-02-01T00:00:00Z","State":1}`)
	formattest.Expect(t, f, record("nor", 1769860800), `"nor" is no country`)
	formattest.Expect(t, f, record("no", 20484), `gale:",unit=ms"`)
}

func TestShortNamesMatchOnlyExactly(t *testing.T) {
	type tagged struct {
		When time.Time `json:"AT"`
	}
	if _, err := formatOf[tagged](t, text, orderType).Schema(); !strings.Contains(fmt.Sprint(err), `has no field "AT"`) {
		t.Errorf("got %v, want no field", err)
	}
	formattest.Expect(t, formatOf[struct{ At time.Time }](t, text, orderType), records[2], `{"At":"1970-01-01T00:00:00Z"}`)
}
