// Package jobs runs long work in the background, and keeps its state in the state store under a
// lease, so that every instance can report it and nothing stays "running" after its owner dies: a
// job with an order passes to another instance, and any other fails.
package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"lasso/internal/fault"
	"lasso/storage/state"
)

// Job is a job as users see it.
type Job struct {
	ID        string          `json:"id"`
	Dataset   string          `json:"dataset"`
	Kind      string          `json:"kind"`
	State     state.JobState  `json:"state"`
	Progress  float64         `json:"progress"` // 0 to 1
	Result    json.RawMessage `json:"result"`
	Error     *fault.Fault    `json:"error"`
	CreatedAt time.Time       `json:"created_at"`
	UpdatedAt time.Time       `json:"updated_at"`
}

func view(row state.Job) (Job, error) {
	job := Job{ID: row.ID, Dataset: row.Dataset, Kind: row.Kind, State: row.State, Progress: row.Progress, CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt}
	if len(row.Result) > 0 {
		job.Result = row.Result
	}
	if len(row.Fault) == 0 {
		return job, nil
	}
	err := json.Unmarshal(row.Fault, &job.Error)
	return job, err
}

// Task does a job's work and returns its result.
type Task func(ctx context.Context, run *Run) (result any, err error)

// Run is a job in progress on this instance.
type Run struct {
	runner   *Runner
	row      state.Job // as it was created or taken over
	order    []byte    // nil if only this instance can do the job
	started  atomic.Bool
	progress atomic.Uint64 // float64 bits
	cancel   context.CancelCauseFunc
	done     chan struct{}
	saving   sync.Mutex                // keeps a late heartbeat from renewing a lease that was given up
	outcome  atomic.Pointer[state.Job] // set once the task has returned
}

// ID is the job's id.
func (r *Run) ID() string { return r.row.ID }

// Progress reports the share of the work that is done.
func (r *Run) Progress(fraction float64) {
	r.started.Store(true)
	r.progress.Store(math.Float64bits(fraction))
}

var errLost = fault.New(fault.Conflict, "job_lost", "the job's lease ran out, so it changed nothing")

// Succeed ends the job inside the transaction that publishes its work. A crash then cannot leave
// the one without the other, and an owner that has lost the job cannot publish.
func (r *Run) Succeed(ctx context.Context, tx state.Queries, result any) error {
	return r.store(ctx, tx, r.ended(result, nil))
}

func (r *Run) store(ctx context.Context, tx state.Queries, row state.Job) error {
	if err := tx.SaveJob(ctx, row, r.runner.leaseEnd()); !errors.Is(err, state.ErrNotFound) {
		return err
	}
	return errLost
}

// current is the job's row as it stands in memory.
func (r *Run) current() state.Job {
	if outcome := r.outcome.Load(); outcome != nil {
		return *outcome
	}
	row := r.row
	row.Progress, row.UpdatedAt = math.Float64frombits(r.progress.Load()), time.Now().UTC()
	if r.started.Load() {
		row.State = state.Running
	}
	return row
}

func (r *Run) ended(result any, err error) state.Job {
	row := r.current()
	if err == nil {
		if row.Result, err = json.Marshal(result); err == nil {
			row.State, row.Progress = state.Succeeded, 1
			return row
		}
	}
	if r.order != nil && (errors.Is(err, errInterrupted) || errors.Is(err, errLost)) { // It is for its next owner to end.
		row.State = state.Queued
		return row
	}
	cause := fault.Of(err)
	row.State, row.Fault = state.Failed, encode(cause)
	if cause.Kind == fault.Cancelled {
		row.State = state.Cancelled
	}
	return row
}

func encode(f *fault.Fault) []byte {
	text, _ := json.Marshal(f) // A Fault is plain strings and numbers.
	return text
}
