package state

import (
	"context"
	"errors"
	"time"
)

// Delivery is how far one export has got to one destination.
type Delivery struct {
	Dataset, Export, Destination string
	Job                          string // the last that worked on it
	Body                         []byte
}

const deliveryColumns = `dataset, export_id, destination, job_id, body`

// SaveDelivery records a delivery of a locked dataset.
func (q Queries) SaveDelivery(ctx context.Context, d Delivery) error {
	return q.exec(ctx, `REPLACE INTO deliveries (`+deliveryColumns+`) VALUES (?, ?, ?, ?, ?)`, d.Dataset, d.Export, d.Destination, d.Job, d.Body)
}

// AdvanceDelivery stores a delivery's progress, or returns ErrNotFound if it is gone or another job's.
func (q Queries) AdvanceDelivery(ctx context.Context, d Delivery) error {
	return q.execFound(ctx, `UPDATE deliveries SET body = ? WHERE dataset = ? AND export_id = ? AND destination = ? AND job_id = ?`,
		d.Body, d.Dataset, d.Export, d.Destination, d.Job)
}

// Deliveries lists an export's deliveries by destination.
func (q Queries) Deliveries(ctx context.Context, dataset, export string) ([]Delivery, error) {
	return list(ctx, q, func(d *Delivery) []any { return []any{&d.Dataset, &d.Export, &d.Destination, &d.Job, &d.Body} },
		`SELECT `+deliveryColumns+` FROM deliveries WHERE dataset = ? AND export_id = ? ORDER BY destination`, dataset, export)
}

// Delivering reports whether an unfinished job is delivering an export.
func (q Queries) Delivering(ctx context.Context, dataset, export string) (bool, error) {
	found, err := list(ctx, q, itself[string], `SELECT jobs.id FROM deliveries JOIN jobs ON jobs.id = deliveries.job_id
		WHERE deliveries.dataset = ? AND export_id = ? AND `+unfinished, dataset, export)
	return len(found) > 0, err
}

// Skip is some of the people whom a delivery left out.
type Skip struct {
	ID  string
	IDs []byte
}

// SaveSkip adds or rewrites a skip.
func (q Queries) SaveSkip(ctx context.Context, dataset, export string, skip Skip) error {
	return q.exec(ctx, `REPLACE INTO delivery_skips (dataset, export_id, id, ids) VALUES (?, ?, ?, ?)`, dataset, export, skip.ID, skip.IDs)
}

// Skips lists the skips of an export's deliveries.
func (q Queries) Skips(ctx context.Context, dataset, export string) ([]Skip, error) {
	return list(ctx, q, func(s *Skip) []any { return []any{&s.ID, &s.IDs} }, `SELECT id, ids FROM delivery_skips WHERE dataset = ? AND export_id = ?`, dataset, export)
}

// TakeTurn books the next free moment to call a destination, and keeps everyone else off for a gap.
func (q Queries) TakeTurn(ctx context.Context, destination string, now time.Time, gap time.Duration) (turn time.Time, err error) {
	at := now.UnixNano()
	err = q.execFound(ctx, `UPDATE destination_turns SET next_at = CASE WHEN next_at > ? THEN next_at ELSE ? END + ? WHERE destination = ?`,
		at, at, int64(gap), destination)
	if errors.Is(err, ErrNotFound) {
		return now, q.exec(ctx, `INSERT INTO destination_turns (destination, next_at) VALUES (?, ?)`, destination, at+int64(gap))
	}
	if err == nil {
		err = q.one(ctx, `SELECT next_at FROM destination_turns WHERE destination = ?`, []any{destination}, nanos{&turn})
	}
	return turn.Add(-gap), err
}

// Schedule is a recurring export.
type Schedule struct {
	Dataset, Name string
	DueAt         time.Time // while it is paused, zero to write and 1970 when read
	Body          []byte
}

func (s *Schedule) targets() []any { return []any{&s.Dataset, &s.Name, nanos{&s.DueAt}, &s.Body} }

// SaveSchedule stores a schedule of a locked dataset.
func (q Queries) SaveSchedule(ctx context.Context, s Schedule) error {
	var due int64
	if !s.DueAt.IsZero() {
		due = s.DueAt.UnixNano()
	}
	return q.exec(ctx, `REPLACE INTO schedules (dataset, name, due_at, body) VALUES (?, ?, ?, ?)`, s.Dataset, s.Name, due, s.Body)
}

// Schedule reads one schedule.
func (q Queries) Schedule(ctx context.Context, dataset, name string) (s Schedule, err error) {
	err = q.one(ctx, `SELECT dataset, name, due_at, body FROM schedules WHERE dataset = ? AND name = ?`, []any{dataset, name}, s.targets()...)
	return s, err
}

// Schedules lists a dataset's schedules by name.
func (q Queries) Schedules(ctx context.Context, dataset string) ([]Schedule, error) {
	return list(ctx, q, (*Schedule).targets, `SELECT dataset, name, due_at, body FROM schedules WHERE dataset = ? ORDER BY name`, dataset)
}

// DueSchedules lists the schedules whose time has come.
func (q Queries) DueSchedules(ctx context.Context, now time.Time) ([]Schedule, error) {
	return list(ctx, q, (*Schedule).targets, `SELECT dataset, name, due_at, body FROM schedules WHERE due_at > 0 AND due_at <= ? ORDER BY due_at`, now.UnixNano())
}

// DeleteSchedule removes a schedule.
func (q Queries) DeleteSchedule(ctx context.Context, dataset, name string) error {
	return q.exec(ctx, `DELETE FROM schedules WHERE dataset = ? AND name = ?`, dataset, name)
}
