package audience

import (
	"context"
	"errors"
	"time"

	"lasso/internal/catalog"
	"lasso/query"
	"lasso/storage"
)

// Held is an audience at one version, for a job that asks many questions of it. Its caller releases it.
type Held struct {
	*catalog.Snapshot
	Reach
	question *question
}

// jobTimeout bounds each question of a job whose request sets no timeout_ms.
const jobTimeout = 15 * time.Minute

// Hold reads a request for an audience at the newest version. more reads the keys that are the caller's own.
func (s *Service) Hold(ctx context.Context, dataset string, body []byte, keys []string, more func(*query.JSON, *query.Parser) error) (*Held, error) {
	if err := catalog.CheckName(dataset); err != nil {
		return nil, err
	}
	if err := s.Catalog.SyncDataset(ctx, dataset); err != nil {
		return nil, err
	}
	var reach Reach
	q, err := s.open(ctx, dataset, body, append(keys, "where", "include_suppressed"), func(q *question) (err error) {
		if reach, err = q.reachOfWhere(); err != nil {
			return err
		}
		if q.body.Get("timeout_ms") == nil {
			q.timeout = jobTimeout
		}
		return more(q.body, q.parser)
	})
	if err != nil {
		return nil, err
	}
	return &Held{q.snapshot, reach, q}, nil
}

// Indexed reports whether the index will answer.
func (h *Held) Indexed() bool { return h.question.mayUseIndex() }

// Ask runs one question on the caller's own worker, so that it takes no place from a query.
func (h *Held) Ask(ctx context.Context, task func(context.Context, storage.Engine) error) error {
	ctx, cancel := context.WithTimeout(ctx, h.question.timeout)
	defer cancel()
	err := catalog.ErrNoIndex
	if h.Indexed() {
		err = h.OnIndex(func(engine storage.Engine) error { return task(ctx, engine) })
	}
	if errors.Is(err, catalog.ErrNoIndex) {
		if h.question.engine == engineIndex {
			return h.question.indexUnavailable()
		}
		err = task(ctx, h.SQL())
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// Pacer returns a function for one goroutine of a job to call between short steps. While queries are
// arriving it rests for longer than the step took, and so leaves them the cores.
func (s *Service) Pacer() func(context.Context) error {
	const lately, restPerWork, longestRest = 200 * time.Millisecond, 4, 20 * time.Millisecond
	began := time.Now()
	return func(ctx context.Context) error {
		if now := time.Now(); now.UnixNano()-s.lastAsked.Load() < int64(lately) {
			time.Sleep(min(restPerWork*now.Sub(began), longestRest))
		}
		began = time.Now()
		return ctx.Err()
	}
}
