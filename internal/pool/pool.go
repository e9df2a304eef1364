// Package pool bounds work: so many tasks run at once, so many wait, and the rest are refused.
package pool

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"
	"golang.org/x/sync/semaphore"

	"lasso/internal/telemetry"
)

// ErrFull refuses a task because every worker is busy and the queue is full.
var ErrFull = errors.New("the server is at capacity and its queue is full; try again shortly")

// Pool runs tasks on ants workers. A task must never submit to its own pool.
type Pool struct {
	workers *ants.Pool
	// Tasks wait for a seat rather than inside ants, whose own wait no context can end.
	seats    chan struct{}
	admitted atomic.Int64
	capacity int64
	text     *semaphore.Weighted
}

// New returns a pool of workers with a queue of the given length.
func New(workers, queue int) (*Pool, error) {
	if workers < 1 || queue < 0 {
		return nil, fmt.Errorf("a pool needs at least 1 worker and a queue of 0 or more, not %d and %d", workers, queue)
	}
	inner, err := ants.NewPool(workers)
	return &Pool{workers: inner, seats: make(chan struct{}, workers), capacity: int64(workers + queue), text: semaphore.NewWeighted(textBytes)}, err
}

// Do runs a task and waits for it. The context ends the wait in the queue; once started, the task
// must watch it itself.
func (p *Pool) Do(ctx context.Context, task func() error) error {
	ticket, err := p.Admit()
	if err != nil {
		return err
	}
	defer ticket.Release()
	return ticket.Do(ctx, task)
}

// textBytes bounds the JSON that a pool parses at once, as a tree can take forty times its text.
const textBytes = 6 << 20

// DoParsing is Do for a task that parses so many bytes of JSON. Fewer run at once if they are large.
func (p *Pool) DoParsing(ctx context.Context, size int, task func() error) error {
	ticket, err := p.Admit()
	if err != nil {
		return err
	}
	defer ticket.Release()
	weight := int64(min(size, textBytes/2)) // A request holds no more values than that many bytes can.
	if err := telemetry.Timed(ctx, telemetry.Queue, func() error { return p.text.Acquire(ctx, weight) }); err != nil {
		return err
	}
	defer p.text.Release(weight)
	return ticket.Do(ctx, task)
}

// Ticket is a place in the pool, for a caller that must know of a refusal before it goes on.
type Ticket struct{ pool *Pool }

// Admit takes a place, or returns ErrFull at once.
func (p *Pool) Admit() (Ticket, error) {
	if p.admitted.Add(1) > p.capacity {
		p.admitted.Add(-1)
		return Ticket{}, ErrFull
	}
	return Ticket{p}, nil
}

// Release gives the place up.
func (t Ticket) Release() { t.pool.admitted.Add(-1) }

// Do is Pool.Do on a place already taken. A panic in the task becomes its error.
func (t Ticket) Do(ctx context.Context, task func() error) error {
	if err := t.pool.sit(ctx); err != nil {
		return err
	}
	defer func() { <-t.pool.seats }()
	done := make(chan error, 1)
	if err := t.pool.workers.Submit(func() { done <- Guarded(task) }); err != nil {
		return err
	}
	return <-done
}

func (p *Pool) sit(ctx context.Context) error {
	defer telemetry.Spent(ctx, telemetry.Queue, time.Now())
	select {
	case p.seats <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Guarded runs a task, and turns its panic into an error.
func Guarded(task func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("bug: %v\n%s", cause, debug.Stack())
		}
	}()
	return task()
}

// Load is how many tasks run and how many wait, each beside its bound.
type Load struct {
	Workers int `json:"workers"`
	Running int `json:"running"`
	Queue   int `json:"queue"`
	Queued  int `json:"queued"`
}

// Load reports the pool's load now.
func (p *Pool) Load() Load {
	workers, running := cap(p.seats), len(p.seats)
	return Load{Workers: workers, Running: running, Queue: int(p.capacity) - workers, Queued: max(0, int(p.admitted.Load())-running)}
}

// Close stops the workers. Call it once no task runs.
func (p *Pool) Close() { p.workers.Release() }
