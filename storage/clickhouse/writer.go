package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lasso/builder"
	"lasso/storage"
	"lasso/storage/clickhouse/staging"
)

// cleanUpTimeout bounds the dropping of a table whose write failed or was cancelled.
const cleanUpTimeout = 30 * time.Second

var tableName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// Write implements storage.Writer. It stages the whole stream on local disk before it makes the table.
func (w *Warehouse) Write(ctx context.Context, spec storage.TableSpec, rows storage.Stream) (storage.Written, error) {
	if !tableName.MatchString(spec.Name) {
		return storage.Written{}, fmt.Errorf("%q is not a name for a table", spec.Name)
	}
	nodes, err := w.writableNodes(ctx)
	if err != nil {
		return storage.Written{}, err
	}
	taken, err := w.Tables(ctx, spec.Name)
	if err != nil {
		return storage.Written{}, err
	}
	if slices.Contains(taken, spec.Name) {
		return storage.Written{}, fmt.Errorf("table %s exists", spec.Name)
	}
	w.writing.Store(spec.Name, true)
	defer w.writing.Delete(spec.Name)

	job := &write{warehouse: w, nodes: nodes, spec: spec}
	if err := job.stage(ctx, rows); err != nil {
		return storage.Written{}, err
	}
	defer job.spool.Close()
	if err := job.load(ctx); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		_ = w.Drop(ctx, spec.Name) // Tables still lists what this cannot drop.
		return storage.Written{}, fmt.Errorf("write table %s: %w", spec.Name, err)
	}
	return job.written(), nil
}

// write is one call of Write.
type write struct {
	warehouse *Warehouse
	nodes     nodes
	spec      storage.TableSpec

	spool    *staging.Spool
	distinct int64
	table    builder.Table
	appended bool // the table shares the base's parts, and the spool holds only the new rows
}

// stage fills the spool and plans the table.
func (j *write) stage(ctx context.Context, rows storage.Stream) (err error) {
	spec := j.spec
	stager := staging.Stager{Dir: j.warehouse.dir, Spec: spec, Base: func(yield func(*storage.Batch) error) error {
		return executor{j.warehouse.transport}.scanManaged(ctx, *spec.Base, spec.BaseFields, j.baseClauses(), yield)
	}}
	if spec.Kind == storage.Profiles {
		j.spool, j.distinct, err = stager.Profiles(ctx, rows)
	} else {
		err = j.stageRows(ctx, stager, rows)
	}
	if err != nil {
		return err
	}
	if j.appended {
		j.table = *spec.Base
		j.table.Name, j.table.Columns = spec.Name, map[string]builder.Column{}
		maps.Copy(j.table.Columns, spec.Base.Columns)
		extendTable(&j.table, j.spool, false)
	} else {
		j.table = planTable(spec, j.spool)
		j.table.Distributed, j.table.Sharding = j.nodes.sharding != "", j.nodes.sharding
	}
	return nil
}

// baseClauses pick and order the rows to keep of the base.
func (j *write) baseClauses() (clauses string) {
	if len(j.spec.Without) > 0 {
		without := builder.ClickHouseIDs(j.spec.Without)
		clauses = " WHERE id NOT IN " + without
		if j.spec.Kind == storage.Links {
			clauses += " AND to_id NOT IN " + without
		}
	}
	if j.spec.Kind == storage.Profiles {
		clauses += " ORDER BY id"
	}
	return clauses
}

// stageRows spools events or links, and the base's too if its parts cannot be shared.
func (j *write) stageRows(ctx context.Context, stager staging.Stager, rows storage.Stream) (err error) {
	base := j.spec.Base
	if j.spool, err = staging.Collect(ctx, stager.Dir, stager.Fields(), rows); err != nil || base == nil {
		return err
	}
	idsFit := base.ID.Native == "UInt64" || base.ID.Native == idType(j.spec.IDType, j.spool.MaxID)
	j.appended = idsFit && len(j.spec.Without) == 0 && base.Sharding == j.nodes.sharding &&
		!slices.ContainsFunc(j.spec.Fields.Names(), stager.Widens)
	if !j.appended {
		if err = stager.WidenedBase(j.spool.Add); err != nil {
			j.spool.Close()
		}
	}
	return err
}

func (j *write) load(ctx context.Context) error {
	statements, err := j.definition(ctx, newEncoder(j.table).columns)
	if err != nil {
		return err
	}
	if err := j.nodes.exec(ctx, statements...); err != nil {
		return err
	}
	if err := j.insert(ctx); err != nil {
		return err
	}
	return j.nodes.checkRows(ctx, j.warehouse.partsTable(j.table), j.table.Rows)
}

// An insert makes one part, or several if its rows are wide. Small parts are the quickest to make,
// and a table of few is the quickest to read.
const (
	leastInsertRows = 1 << 20
	wantedInserts   = 32
	maxInserters    = 4
)

// insert sends consecutive shares of the spool side by side.
func (j *write) insert(ctx context.Context) error {
	shares, err := j.spool.Split(max(leastInsertRows, j.spool.Rows/wantedInserts))
	if err != nil {
		return err
	}
	inserters, ctx := errgroup.WithContext(ctx)
	inserters.SetLimit(min(runtime.GOMAXPROCS(0), maxInserters))
	for _, share := range shares {
		inserters.Go(func() error {
			encoder := newEncoder(j.table)
			// The name is unqualified and needs no quotes, which suits the driver's reading of an INSERT.
			target := j.spec.Name + " (" + joinColumns(encoder.columns, physical.quoted) + ")"
			return j.warehouse.transport.insert(ctx, target, func(send func([]byte) error) error {
				return share(func(batch *storage.Batch) error { return cmp.Or(ctx.Err(), send(encoder.encode(batch))) })
			})
		})
	}
	return inserters.Wait()
}

func (j *write) written() storage.Written {
	written := storage.Written{Table: j.table, Rows: j.table.Rows, Filled: map[string]int64{}, Distinct: j.distinct}
	for _, field := range j.spool.Fields {
		written.Filled[field.Name] = 0
	}
	for name, column := range j.table.Columns {
		written.Filled[name] = column.Packing.Filled
	}
	return written
}

// Orphans implements storage.Writer. Its joins spill to disk, where an IN would hold every id in memory.
func (w *Warehouse) Orphans(ctx context.Context, rows, profiles builder.Table) (int64, error) {
	ends, joins := builder.ClickHouseName(rows.ID.Name)+" AS end0", " LEFT SEMI JOIN known AS k0 ON end0 = k0.known_id"
	if rows.To.Name != "" {
		ends += ", " + builder.ClickHouseName(rows.To.Name) + " AS end1"
		joins += " LEFT SEMI JOIN known AS k1 ON end1 = k1.known_id"
	}
	owned, err := queryNumber(ctx, w.transport, fmt.Sprintf(
		"WITH known AS (SELECT %s AS known_id FROM %s) SELECT count() FROM (SELECT %s FROM %s) AS ends%s"+
			" SETTINGS join_algorithm = 'grace_hash', max_bytes_in_join = 536870912, query_plan_join_swap_table = 0",
		builder.ClickHouseName(profiles.ID.Name), w.qualified(profiles.Name), ends, w.qualified(rows.Name), joins))
	if err != nil {
		return 0, err
	}
	return rows.Rows - owned, nil
}

// Tables implements storage.Writer.
func (w *Warehouse) Tables(ctx context.Context, prefix string) ([]string, error) {
	nodes, err := w.nodes(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for name := range w.writing.Range {
		names = append(names, name.(string))
	}
	for _, node := range nodes.all {
		rows, err := queryTexts(ctx, node, "SELECT name FROM system.tables WHERE database = "+builder.ClickHouseString(w.database))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			names = append(names, strings.TrimSuffix(row[0], shardSuffix))
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Drop implements storage.Writer.
func (w *Warehouse) Drop(ctx context.Context, name string) error {
	nodes, err := w.nodes(ctx)
	if err != nil {
		return err
	}
	statements := []string{"DROP TABLE IF EXISTS " + w.qualified(name) + " SYNC"}
	if w.dir != "" {
		statements = append(statements, "SYSTEM DROP MMAP CACHE") // A file that is still mapped stays on disk.
	} else {
		statements = append(statements, "DROP TABLE IF EXISTS "+w.qualified(name+shardSuffix)+" SYNC")
	}
	return nodes.exec(ctx, statements...)
}
