package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Queries are the store's statements, run inside a transaction or, for reads, on their own.
type Queries struct {
	db interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
}

// failure gives a driver's error its meaning for callers.
func failure(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func (q Queries) exec(ctx context.Context, statement string, args ...any) error {
	_, err := q.db.ExecContext(ctx, statement, args...)
	return failure(ctx, err)
}

// execFound runs a statement that must match a row, or returns ErrNotFound.
func (q Queries) execFound(ctx context.Context, statement string, args ...any) error {
	result, err := q.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return failure(ctx, err)
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		return ErrNotFound
	}
	return failure(ctx, err)
}

func (q Queries) one(ctx context.Context, statement string, args []any, into ...any) error {
	return failure(ctx, q.db.QueryRowContext(ctx, statement, args...).Scan(into...))
}

// list reads every row into a T, whose scan targets the function gives.
func list[T any](ctx context.Context, q Queries, targets func(*T) []any, statement string, args ...any) ([]T, error) {
	rows, err := q.db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, failure(ctx, err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(targets(&row)...); err != nil {
			return nil, failure(ctx, err)
		}
		all = append(all, row)
	}
	return all, failure(ctx, rows.Err())
}

// itself is the scan target of a row with one column.
func itself[T any](value *T) []any { return []any{value} }

// nanos scans a stored time.
type nanos struct{ into *time.Time }

func (n nanos) Scan(source any) error {
	var stored sql.NullInt64
	err := stored.Scan(source)
	*n.into = time.Unix(0, stored.Int64).UTC()
	return err
}
