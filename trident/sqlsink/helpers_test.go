package sqlsink_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"go.uber.org/goleak"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/test/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		childJob()
	}
	testenv.Prepare()
	goleak.VerifyTestMain(m)
}

type sale struct {
	Shop  *string
	Count int64
}

func sold(shop string, count int64) sale { return sale{&shop, count} }

func appended[T any]() coordinator.SinkSpec {
	return coordinator.SinkSpec{Job: "job", Name: "out", Schema: lo.Must(batch.SchemaOf[T]())}
}

func keyed[T any](keys ...int) coordinator.SinkSpec {
	spec := appended[T]()
	spec.Keyed, spec.Keys = true, keys
	return spec
}

func open(t testing.TB, sink coordinator.Sink, spec coordinator.SinkSpec) coordinator.Writer {
	t.Helper()
	w, err := sink.Open(t.Context(), spec)
	ok(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

func at(txid uint64) coordinator.Marker {
	return coordinator.Marker{Incarnation: lo.Ternary(txid == 0, "", "first"), Txid: txid}
}

// delivery moves the marker from the txid before the one given.
func delivery[T any](txid uint64, batches ...[]T) coordinator.Delivery {
	d, w := coordinator.Delivery{From: at(txid - 1), To: at(txid)}, lo.Must(batch.NewWriter[T](""))
	for _, rows := range batches {
		for i := range rows {
			lo.Must0(w.Write(&rows[i]))
		}
		d.Rows = append(d.Rows, w.Finish())
	}
	return d
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func has(t testing.TB, db *pgtest.Schema, query string, want ...string) {
	t.Helper()
	equal(t, db.Lines(query), want)
}

func says(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func markerIs(t testing.TB, w coordinator.Writer, txid uint64) {
	t.Helper()
	marker, err := w.Marker(t.Context())
	ok(t, err)
	equal(t, marker, at(txid))
}

// onInsert runs PL/pgSQL for each row inserted in the table sales, when its transaction commits.
func onInsert(db *pgtest.Schema, body string) {
	db.Run(fmt.Sprintf(`CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s; RETURN NEW; END$$;
		CREATE CONSTRAINT TRIGGER hook AFTER INSERT ON sales INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hook()`, body))
}
