// Package limits has the bounds that are no setting of a job's, but that tests lower so that a few
// rows reach them. Only tests change them, and only while no job runs. None of them affects an answer.
package limits

import "time"

// Retention bounds the deliveries that an outbox retains for a sink that rewinds.
var Retention = struct {
	// Time counts from the delivery.
	Time  time.Duration
	Bytes int64
	// Check is how often an idle sink is asked for its marker, while anything is retained.
	Check time.Duration
}{Time: 5 * time.Minute, Bytes: 128 << 20, Check: 2 * time.Second}

// MinCheckpointCost is what replaying a cluster's log must cost, in bytes, before a checkpoint is due.
var MinCheckpointCost int64 = 32 << 20

// LogEntries is how many deltas a small table's log may have before the table is folded.
var LogEntries uint64 = 1000

// StepRows is the most timers, or rows made by timers, that one task handles in a step.
// Zero has it follow the job's Config.Memory.
var StepRows int

// InboxBytes is the most that the inboxes of one worker's tasks may hold before a batch is read
// again smaller. Zero has it follow the job's Config.Memory.
var InboxBytes int64

// SpillBytes is the size at which the inbox of a task after a join goes to disk. Zero has it follow the job's Config.Memory.
var SpillBytes int

// SliceBytes is about how many bytes of keys and values a table's tasks load at a time. Zero has it follow the job's Config.Memory.
var SliceBytes int64

// StagedBytes is how many bytes of a batch's changes wait in memory for its commit. Zero has it follow the job's Config.Memory.
var StagedBytes int64

// FrameBytes is the most bytes of rows in one frame of an outbox or of the dead letters. What is
// sorted in memory, and what one write gives a sink, is then eight times that. Zero has them follow the job's Config.Memory.
var FrameBytes int

// RankingPage is the most rows of a ranking that are written as one entry. Stored pages depend on it.
var RankingPage = 64
