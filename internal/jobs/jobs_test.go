package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/internal/fault"
	"lasso/internal/jobs"
	"lasso/internal/pool"
	"lasso/storage/state"
	"lasso/storage/state/statetest"
)

// instance runs jobs of the kind "work". Its leases are over at once, as if it had died with each.
func instance(t *testing.T, store *state.Store, name string, kind jobs.Kind) *jobs.Runner {
	workers, err := pool.New(1, 1)
	require.NoError(t, err)
	t.Cleanup(workers.Close)
	runner, err := jobs.NewRunner(t.Context(), store, name, workers)
	require.NoError(t, err)
	t.Cleanup(runner.Close)
	runner.SetLease(-time.Second)
	runner.Register("work", kind)
	return runner
}

func onEachStore(t *testing.T, test func(*testing.T, *state.Store)) {
	statetest.Each(t, func(t *testing.T, dsn string) {
		store, err := state.Open(t.Context(), dsn)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, store.Close()) })
		test(t, store)
	})
}

func submit(t *testing.T, runner *jobs.Runner) string {
	job, err := runner.Submit(t.Context(), "d", "work", func(state.Queries, string) ([]byte, error) { return []byte("order"), nil })
	require.NoError(t, err)
	return job.ID
}

func TestAStaleOwnerCannotPublish(t *testing.T) {
	onEachStore(t, func(t *testing.T, store *state.Store) {
		wake, published := make(chan struct{}), make(chan error, 1)
		id := submit(t, instance(t, store, "stale", jobs.Kind{Task: func(ctx context.Context, run *jobs.Run) (any, error) {
			select {
			case <-wake:
			case <-ctx.Done():
			}
			err := store.Update(ctx, func(tx state.Queries) error { return run.Succeed(ctx, tx, "stale") })
			published <- err
			return "stale", err
		}}))
		heir := instance(t, store, "heir", jobs.Kind{Task: func(_ context.Context, run *jobs.Run) (any, error) {
			close(wake)
			assert.Equal(t, "job_lost", fault.Of(<-published).Code)
			return string(run.Order()), nil
		}})
		require.NoError(t, heir.Adopt(t.Context()))
		job, err := heir.Wait(t.Context(), id)
		require.NoError(t, err)
		assert.JSONEq(t, `"order"`, string(job.Result))
	})
}

func TestAJobThatKillsEveryInstanceIsGivenUp(t *testing.T) {
	onEachStore(t, func(t *testing.T, store *state.Store) {
		running := make(chan struct{}, 1)
		hang := jobs.Kind{Task: func(ctx context.Context, run *jobs.Run) (any, error) {
			run.Progress(0.5)
			running <- struct{}{}
			<-ctx.Done()
			return nil, ctx.Err()
		}}
		runner := instance(t, store, "first", hang)
		id := submit(t, runner)
		for death := range 6 {
			<-running
			require.NoError(t, runner.Heartbeat(t.Context()))
			runner = instance(t, store, fmt.Sprint("heir", death), hang)
			require.NoError(t, runner.Adopt(t.Context()))
		}
		job, err := runner.Wait(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, []any{state.Failed, "abandoned"}, []any{job.State, job.Error.Code})
	})
}

func TestAResultThatCannotBeShownIsLeftOutOfTheList(t *testing.T) {
	onEachStore(t, func(t *testing.T, store *state.Store) {
		full := errors.New("the disk is full")
		runner := instance(t, store, "only", jobs.Kind{
			Task: func(context.Context, *jobs.Run) (any, error) { return "old", nil },
			Show: func(context.Context, []byte) ([]byte, error) { return nil, full },
		})
		_, err := runner.Wait(t.Context(), submit(t, runner))
		require.ErrorIs(t, err, full)
		all, err := runner.List(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, state.Succeeded, all[0].State)
		assert.Nil(t, all[0].Result)
	})
}
