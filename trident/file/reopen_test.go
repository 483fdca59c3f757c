package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

func TestFileThatIsForgottenBeforeItsLinesCommit(t *testing.T) {
	scenario(t, "its name has a new owner", "*", true, func(j *job) {
		uncommitted := func() {
			for err := error(nil); !errors.Is(err, io.EOF); {
				if _, _, err = j.read(writerDone); !errors.Is(err, io.EOF) {
					j.must(err)
				}
			}
		}
		j.write("a.log", "a\n")
		j.expect("a")
		j.add("a.log", "b\n")
		j.remove("a.log")
		uncommitted()
		j.write("a.log", "c\n")
		uncommitted()
		j.retry()
		wantRefusal(j.t, j.drain(quiet), j.path("a.log"), "is gone")
	})
}

func TestRetryDoesNotMissAFileThatWentBetweenRuns(t *testing.T) {
	scenario(t, "none of it was read", "*", false, func(j *job) {
		j.write("a.log", "a\nb\n")
		j.write("b.log", "c\n")
		j.take(1)
		j.stop()
		j.remove("b.log")
		_, _, err := j.read(quiet)
		j.must(err)
		j.retry()
		j.expect("a b")
	})
}

func TestFileThatGoesWhileItsBatchIsRetried(t *testing.T) {
	type row struct{ Line string }
	for _, follow := range []bool{false, true} {
		for _, name := range []string{"finished", "empty", "new"} {
			for _, deleted := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s, deleted %v, follow %v", name, deleted, follow), func(t *testing.T) {
					t.Parallel() // each waits for a retry
					j := newJob(t, "*", false)
					var failed atomic.Bool
					failOnce := ops.Row(func(_ context.Context, r row, emit func(struct{})) error {
						emit(struct{}{})
						if r.Line != "added" || failed.Swap(true) {
							return nil
						}
						if deleted {
							lo.Must0(os.Remove(j.path(name)))
						}
						return errors.New("not just now")
					})
					config := trident.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
					start := func() *trident.Job {
						topology := trident.New("test")
						topology.Stream("lines", j.source(), format.Text("line")).Each(failOnce).PersistentAggregate("lines", ops.Count())
						return lo.Must(topology.Start(t.Context(), config))
					}
					j.write("finished", "a\nb\n")
					j.write("empty", "")
					j.write("other", "c\n")
					first := start()
					j.must(errors.Join(first.Wait(), first.Close()))

					j.add(name, "added\n")
					j.follow = follow
					second := start()
					defer second.Close()
					err := second.Sync(t.Context())
					if !deleted {
						j.must(err)
						equal(t, second.Stats().Records, 4)
					} else if !errors.Is(err, file.ErrLost) {
						t.Fatalf("got %v after %d records, want ErrLost", err, second.Stats().Records)
					}
				})
			}
		}
	}
}
