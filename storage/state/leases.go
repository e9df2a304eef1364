package state

import (
	"context"
	"time"
)

// Lease says that an instance is using something, unless it has expired.
type Lease struct{ Resource, Holder string }

// TakeLease records a lease. Several holders may lease one resource.
func (q Queries) TakeLease(ctx context.Context, lease Lease, until time.Time) error {
	return q.exec(ctx, `REPLACE INTO leases (resource, holder, expires_at) VALUES (?, ?, ?)`, lease.Resource, lease.Holder, until.UnixNano())
}

// RenewLease extends a lease, or returns ErrNotFound if it has been taken away.
func (q Queries) RenewLease(ctx context.Context, lease Lease, until time.Time) error {
	return q.execFound(ctx, `UPDATE leases SET expires_at = ? WHERE resource = ? AND holder = ?`, until.UnixNano(), lease.Resource, lease.Holder)
}

// DropLease gives a lease up.
func (q Queries) DropLease(ctx context.Context, lease Lease) error {
	return q.exec(ctx, `DELETE FROM leases WHERE resource = ? AND holder = ?`, lease.Resource, lease.Holder)
}

// DropLeases takes away every lease of one holder, and every lease that has expired.
func (q Queries) DropLeases(ctx context.Context, holder string, now time.Time) error {
	return q.exec(ctx, `DELETE FROM leases WHERE holder = ? OR expires_at < ?`, holder, now.UnixNano())
}

// Leases lists the leases that have not been dropped.
func (q Queries) Leases(ctx context.Context) ([]Lease, error) {
	return list(ctx, q, func(l *Lease) []any { return []any{&l.Resource, &l.Holder} }, `SELECT resource, holder FROM leases`)
}

// LiveLeases lists the resources of the leases that have not expired.
func (q Queries) LiveLeases(ctx context.Context, now time.Time) ([]string, error) {
	return list(ctx, q, itself[string], `SELECT resource FROM leases WHERE expires_at >= ?`, now.UnixNano())
}
