package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"lasso/internal/catalog"
	"lasso/internal/journal"
	"lasso/storage/state"
)

const (
	// erasureDelay gathers erasures, since each compaction for one rewrites every table.
	erasureDelay = 5 * time.Minute
	// retryDelay spaces out compactions that fail, or that cannot shorten the backlog.
	retryDelay = 30 * time.Second
)

// CompactDue starts the compactions that are due. Call it every second or so.
func (s *Service) CompactDue(ctx context.Context) error {
	rows, err := s.catalog.Store().Datasets(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	served := s.catalog.Names()
	for _, row := range rows {
		if slices.Contains(served, row.Name) {
			err = errors.Join(err, s.compactIfDue(ctx, row))
		}
	}
	return err
}

func (s *Service) compactIfDue(ctx context.Context, row state.Dataset) error {
	definition, _, err := s.catalog.Definition(ctx, row.Name)
	if err != nil || row.Version == definition.Tidied {
		return err
	}
	if due, err := s.due(ctx, row, definition); err != nil || !due {
		return err
	}
	if id := s.automatic[row.Name]; id != "" {
		last, err := s.jobs.Get(ctx, id)
		futile := last.State != state.Succeeded || definition.Attachment != nil
		if err == nil && (!last.State.Final() || futile && time.Since(last.UpdatedAt) < retryDelay) {
			return nil
		}
	}
	job, err := s.startCompaction(ctx, row.Name, false)
	s.automatic[row.Name] = job.ID
	return err
}

func (s *Service) due(ctx context.Context, row state.Dataset, definition *catalog.Definition) (bool, error) {
	olderThan := func(age time.Duration, kind journal.Kind, after int64) (bool, error) {
		at, err := s.catalog.Store().FirstEntryAfter(ctx, row.Name, after, string(kind))
		if errors.Is(err, state.ErrNotFound) {
			return false, nil
		}
		return err == nil && time.Since(at) > age, err
	}
	// Starting at a quarter of the limit leaves writers room while the compaction runs.
	if row.Backlog >= max(1, s.options.BacklogLimit/4) {
		return true, nil
	}
	due, err := olderThan(min(erasureDelay, s.options.CompactAfter), journal.Erasures, definition.Tidied)
	for _, kind := range []journal.Kind{journal.Updates, journal.Events} {
		if !due && err == nil && row.Backlog > 0 && definition.Attachment == nil {
			due, err = olderThan(s.options.CompactAfter, kind, definition.Folded())
		}
	}
	return due, err
}
