package coordinator

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/galestream/gale/batch"
)

// Source is an input that can be read again from a stored position.
type Source interface {
	// Info describes the source. It does no I/O.
	Info() SourceInfo
	// Check fails if the input cannot be read at all: a missing file, an
	// unreachable broker, a wrong password. A job calls it before it touches its
	// state, so it must answer soon and change nothing.
	Check(ctx context.Context) error
	// Open returns a reader of one task's share of the partitions. After a failed
	// batch the reader is closed, and another is opened at the committed positions.
	// The context covers the call, not the reader's life.
	Open(ctx context.Context, share Share) (Reader, error)
}

// Starter is a Source whose new streams may start elsewhere than at the beginning of the input.
type Starter interface {
	// Start returns the positions for a stream that has none, or nil for the beginning. The job
	// commits them before it reads a record, and asks again only if it did not get that far.
	Start(ctx context.Context, logger *slog.Logger) (Positions, error)
}

// Continuer is a Source that can go on from the positions of another input, as a list of topics can when it gains one.
type Continuer interface {
	// Continues reports whether it can for a stored SourceInfo.Input that differs from its own. It does no I/O.
	Continues(input string) bool
}

// SourceInfo describes a source to the planner.
type SourceInfo struct {
	// Input says what is read, such as "kafka topic edits". It is stored, and a job
	// whose input changed is refused, unless the source is a [Continuer]. So it leaves out
	// whatever may change while the data stays the same, such as brokers' addresses.
	Input string
	// Bounded is set when readers stop at the end that the input had when they opened.
	Bounded bool
	// MaxReaders caps the number of reading tasks. Zero means no cap.
	MaxReaders int
	// LagUnit is what its readers count if they are [Lagger]s, such as "records" or "bytes".
	LagUnit string
}

// Positions says how far each partition has been read. Keys and values belong
// to the source. They are stored, so later releases must understand them.
type Positions map[string][]byte

// Share is what one task reads.
type Share struct {
	Job, Stream string
	// Instance tells this job's state from that of other jobs with its name, and never changes. It is
	// empty for a job that began on a cluster, where names are unique, or under a release that drew none.
	Instance string
	// Tombstones is set when a record without a value deletes a key. A source that may have missed one must fail.
	Tombstones bool
	// Unwatched is the time of the job's last commit before its source was first told of Tombstones,
	// or zero. A position that is left from then has not been moved later than that.
	Unwatched time.Time
	// Temporary is set when the job's state ends with the run. A source then
	// leaves no trace of the run either.
	Temporary bool
	// AnyOrder is set when no step looks at the order of the stream's rows. A source that
	// keeps an order between its partitions may then give that up for speed.
	AnyOrder bool
	// Task counts from 0 to Tasks-1. The source deals its partitions out by a
	// pure function of these two.
	Task, Tasks int
	// From has the committed positions of all tasks' partitions. It is read-only.
	From Positions
	// Format, if set, is what the stream decodes its records with.
	Format batch.Format
	// Columns has the indexes in the format's schema of the columns in use. If it is nil, all are.
	Columns []int
	// Budget is the same for all of the source's tasks on this worker. It may be nil.
	Budget *Budget
	Logger *slog.Logger
}

// Budget is the memory that one source may use on one worker.
type Budget struct {
	// Bytes bounds what all its readers together hold of input that they have not handed
	// over, whether fetched or decompressed. A reader must make progress however small it is.
	Bytes int64

	once   sync.Once
	shared any
}

// Shared returns the value by which the readers keep to the budget together, such as
// a semaphore. The first call makes it, and it outlasts the readers.
func (b *Budget) Shared(create func() any) any {
	b.once.Do(func() { b.shared = create() })
	return b.shared
}

// Reader reads one share. Wait and Read are never called at the same time.
// An error from either fails the batch, and the reader is then only closed.
type Reader interface {
	// Wait blocks until a Read would make progress: yield a record or move a
	// position. It returns io.EOF when a bounded reader has nothing more.
	Wait(ctx context.Context) error
	// Read hands over what is at hand, up to the limit, and does not wait for new
	// input, though it may briefly for a backlog. Each call of emit gives away about 256 KiB of records, which is the
	// unit that is spread over the decoding tasks.
	Read(ctx context.Context, limit Limit, emit func(*batch.Records)) (Progress, error)
	Close() error
}

// Lister is a Reader that can say where its partitions stand. A stream needs one
// to have a lateness or to be preloaded.
type Lister interface {
	// Partitions lists all of the share's partitions, read or not, as of the last
	// Read. It is called from Open on, never during Wait or Read, and does no I/O.
	Partitions() []Partition
}

// Partition is where one partition stands.
type Partition struct {
	// Name is the Partition of its records.
	Name string
	// Behind is set until Reads have handed over all that it had when the reader
	// opened, or when the reader found it.
	Behind bool
	// Quiet is for how long the reader has kept finding it at its end with nothing
	// new. It is zero while there is a backlog, and does not grow while the input
	// cannot be reached.
	Quiet time.Duration
	// Backlog is set while it has records that the reader has yet to fetch, and no outage keeps
	// it from fetching them. Only such a partition makes others wait: see [Pauser].
	Backlog bool
	// SinceSearch is positive only in an entry that stands for the partitions which the reader has yet to
	// find, and says how long ago it last searched for them. Their records were all written later, so the
	// watermark stays below that time by the lateness. Such an entry has no other field but a Name.
	SinceSearch time.Duration
}

// Pauser is a Lister that can leave partitions unread for a while. A job pauses those that are
// far ahead in event time of one with a Backlog, as Flink's watermark alignment does.
type Pauser interface {
	// Pause replaces the set of paused partitions, which is empty after Open. Read may still hand over
	// what was fetched of them. It is never called during Wait or Read, and does no I/O.
	Pause(partitions []string)
}

// Lagger is a Reader that knows how much input it has yet to read.
type Lagger interface {
	// Lag is in SourceInfo.LagUnit, and negative while it is not known. It may be
	// called from any goroutine at any time, even after Close, and does no I/O.
	Lag() int64
}

// Troubled is a Reader that waits out an outage by itself.
type Troubled interface {
	// Trouble returns why some input cannot be read just now, or nil. It is called as Lag is.
	Trouble() error
}

// Mirror is a Reader that wants to know what has been committed.
type Mirror interface {
	// Committed gets the positions of all tasks' partitions, read-only. It may be
	// called during Wait, and must not block.
	Committed(Positions)
}

// Limit caps one Read. Both fields are positive. Rows is never passed; Bytes is
// passed only by the last record, so that a large record cannot block a partition.
type Limit struct{ Rows, Bytes int }

// Progress is where a Read stopped.
type Progress struct {
	// Moved has the new position of each partition whose position changed. A nil
	// value forgets the partition.
	Moved Positions
	// More is set when the reader knows of input beyond these positions, even if
	// it has yet to fetch it.
	More bool
}
