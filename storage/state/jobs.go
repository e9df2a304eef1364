package state

import (
	"context"
	"strings"
	"time"
)

// JobState is where a job stands.
type JobState string

// The states of a job. The last three are final.
const (
	Queued    JobState = "queued"
	Running   JobState = "running"
	Succeeded JobState = "succeeded"
	Failed    JobState = "failed"
	Cancelled JobState = "cancelled"
)

// Final reports whether the job has ended.
func (s JobState) Final() bool { return s != Queued && s != Running }

// Job is one row of long work.
type Job struct {
	ID, Dataset, Kind    string
	State                JobState
	Progress             float64
	Result, Fault        []byte // JSON
	Cancelling           bool
	Holder               string
	CreatedAt, UpdatedAt time.Time
}

const (
	jobColumns = `id, dataset, kind, state, progress, result, fault, cancelling, holder, created_at, updated_at`
	unfinished = `state IN ('queued', 'running')`
)

func (j *Job) targets() []any {
	return []any{&j.ID, &j.Dataset, &j.Kind, &j.State, &j.Progress, &j.Result, &j.Fault, &j.Cancelling, &j.Holder, nanos{&j.CreatedAt}, nanos{&j.UpdatedAt}}
}

// InsertJob records a new job, leased to its holder.
func (q Queries) InsertJob(ctx context.Context, job Job, until time.Time) error {
	return q.exec(ctx, `INSERT INTO jobs (id, dataset, kind, state, progress, cancelling, holder, expires_at, created_at, updated_at)
		VALUES (?, ?, ?, ?, 0, FALSE, ?, ?, ?, ?)`,
		job.ID, job.Dataset, job.Kind, job.State, job.Holder, until.UnixNano(), job.CreatedAt.UnixNano(), job.CreatedAt.UnixNano())
}

// SaveJob stores a job's state and renews its lease. It returns ErrNotFound if the job has ended or
// has another holder, so a transaction that calls it cannot publish for a job that it has lost.
func (q Queries) SaveJob(ctx context.Context, job Job, until time.Time) error {
	err := q.execFound(ctx, `UPDATE jobs SET state = ?, progress = ?, result = ?, fault = ?, expires_at = ?, updated_at = ?
		WHERE id = ? AND holder = ? AND `+unfinished,
		job.State, job.Progress, job.Result, job.Fault, until.UnixNano(), job.UpdatedAt.UnixNano(), job.ID, job.Holder)
	if err == nil && job.State.Final() {
		return q.exec(ctx, `DELETE FROM job_orders WHERE id = ?`, job.ID)
	}
	return err
}

// SaveOrder stores what any instance needs to go on with a job.
func (q Queries) SaveOrder(ctx context.Context, id string, body []byte) error {
	return q.exec(ctx, `REPLACE INTO job_orders (id, body, takeovers) VALUES (?, ?, 0)`, id, body)
}

// ForgiveTakeovers records that a job has made progress since it was last taken over.
func (q Queries) ForgiveTakeovers(ctx context.Context, id string) error {
	return q.exec(ctx, `UPDATE job_orders SET takeovers = 0 WHERE id = ? AND takeovers > 0`, id)
}

const resumable = `id IN (SELECT id FROM job_orders)`

// OrphanedJobs lists the unfinished jobs that have an order and whose lease has expired, the oldest first.
func (q Queries) OrphanedJobs(ctx context.Context, now time.Time) ([]Job, error) {
	return list(ctx, q, (*Job).targets, `SELECT `+jobColumns+` FROM jobs WHERE `+unfinished+` AND expires_at < ? AND `+resumable+` ORDER BY id`, now.UnixNano())
}

// TakeOverJob leases an orphaned job to a holder, or returns ErrNotFound if another got there first.
// It counts the takeovers from holders that died with the job running.
func (q Queries) TakeOverJob(ctx context.Context, job Job, holder string, now, until time.Time) (order []byte, takeovers int, _ error) {
	err := q.execFound(ctx, `UPDATE jobs SET holder = ?, state = 'queued', expires_at = ?, updated_at = ? WHERE id = ? AND expires_at < ? AND `+unfinished,
		holder, until.UnixNano(), now.UnixNano(), job.ID, now.UnixNano())
	if err == nil && job.State == Running {
		err = q.exec(ctx, `UPDATE job_orders SET takeovers = takeovers + 1 WHERE id = ?`, job.ID)
	}
	if err == nil {
		err = q.one(ctx, `SELECT body, takeovers FROM job_orders WHERE id = ?`, []any{job.ID}, &order, &takeovers)
	}
	return order, takeovers, err
}

// Job reads one job.
func (q Queries) Job(ctx context.Context, id string) (job Job, err error) {
	err = q.one(ctx, `SELECT `+jobColumns+` FROM jobs WHERE id = ?`, []any{id}, job.targets()...)
	return job, err
}

// Jobs lists the newest jobs first, of some datasets or, given none, of all. Ids sort by time.
func (q Queries) Jobs(ctx context.Context, datasets []string, limit int) ([]Job, error) {
	filter, args := ``, []any{}
	if len(datasets) > 0 {
		filter = ` WHERE dataset IN (?` + strings.Repeat(`, ?`, len(datasets)-1) + `)`
	}
	for _, dataset := range datasets {
		args = append(args, dataset)
	}
	return list(ctx, q, (*Job).targets, `SELECT `+jobColumns+` FROM jobs`+filter+` ORDER BY id DESC LIMIT ?`, append(args, limit)...)
}

// AskToCancelJob flags an unfinished job for its holder to stop.
func (q Queries) AskToCancelJob(ctx context.Context, id string) error {
	return q.exec(ctx, `UPDATE jobs SET cancelling = TRUE WHERE id = ? AND `+unfinished, id)
}

// FailAbandonedJobs ends the leases of one holder, and fails the jobs with no lease and no order.
func (q Queries) FailAbandonedJobs(ctx context.Context, holder string, now time.Time, fault []byte) error {
	if err := q.exec(ctx, `UPDATE jobs SET expires_at = 0 WHERE `+unfinished+` AND holder = ?`, holder); err != nil {
		return err
	}
	return q.exec(ctx, `UPDATE jobs SET state = 'failed', fault = ?, updated_at = ? WHERE `+unfinished+` AND expires_at < ? AND NOT (`+resumable+`)`,
		fault, now.UnixNano(), now.UnixNano())
}

// ForgetJobs removes the jobs that ended before a time.
func (q Queries) ForgetJobs(ctx context.Context, before time.Time) error {
	return q.exec(ctx, `DELETE FROM jobs WHERE NOT `+unfinished+` AND updated_at < ?`, before.UnixNano())
}
