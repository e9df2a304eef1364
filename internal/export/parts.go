package export

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"lasso/internal/fault"
	"lasso/query"
	"lasso/storage"
)

// groupWriter cuts one group's rows into runs and parts.
type groupWriter struct {
	*production
	group File // with no name for the group, the parts get no files
	spool *spoolWriter
	part  *Part
	run   Run
	parts int
}

// writeGroup spools a group, and has each part rendered while the next is spooled.
func (p *production) writeGroup(ctx context.Context, group File, ids idStream) error {
	w := &groupWriter{production: p, group: group}
	if group.Group != "" && len(p.export.Tags) > 0 {
		w.run.Batch = *storage.NewBatch(p.export.Fields)
	}
	defer func() {
		if w.spool != nil {
			_ = w.spool.file.Close() // There is an error to tell already.
		}
	}()
	step := RunRows
	if !p.held.Indexed() {
		step *= 20 // Each step is a query.
	}
	var waiting storage.IDs
	pace := p.service.audience.Pacer()
	err := ids(func(ids storage.IDs) error {
		for ids.Len() > 0 {
			var head storage.IDs
			head, ids = cut(ids, min(ids.Len(), step-waiting.Len()))
			if extend(&waiting, head); waiting.Len() == step {
				if err := errors.Join(w.add(ctx, waiting), pace(ctx)); err != nil {
					return err
				}
				waiting.Reset()
			}
		}
		return ctx.Err()
	})
	if err == nil {
		err = w.add(ctx, waiting)
	}
	if err == nil && (w.run.Len() > 0 || w.parts == 0) {
		err = w.flush()
	}
	if err == nil && w.spool != nil {
		err = w.seal()
	}
	return err
}

func extend(ids *storage.IDs, more storage.IDs) {
	ids.Numbers, ids.Texts = append(ids.Numbers, more.Numbers...), append(ids.Texts, more.Texts...)
}

// add fetches the tags of some ids. One who has left and has no profile any more gets empty cells.
func (w *groupWriter) add(ctx context.Context, ids storage.IDs) (err error) {
	found, next := &storage.Batch{}, 0
	if len(w.run.Columns) > 0 && ids.Len() > 0 {
		err = w.held.Ask(ctx, func(ctx context.Context, engine storage.Engine) (err error) {
			found, err = engine.Profiles(ctx, query.IDs(ids.List()), w.export.Tags)
			return err
		})
	}
	for w.advance(ids.Len()); err == nil && ids.Len() > 0; {
		var head storage.IDs
		head, ids = cut(ids, min(ids.Len(), w.room()))
		if extend(&w.run.IDs, head); len(w.run.Columns) > 0 {
			next = w.addTags(head, found, next)
		}
		if w.room() == 0 {
			err = w.flush()
		}
	}
	return err
}

// addTags copies from the found profiles, starting at a row, and returns the first row that it has not used.
func (w *groupWriter) addTags(ids storage.IDs, found *storage.Batch, first int) (next int) {
	for name, column := range w.run.Columns {
		source := found.Columns[name]
		next = first
		for i := range ids.Len() {
			if next < found.Len() && found.IDs.At(next) == ids.At(i) {
				column.AppendFrom(source, next)
				next++
			} else {
				column.AppendFrom(nil, 0)
			}
		}
	}
	return next
}

// room is how many more rows the run takes.
func (w *groupWriter) room() int {
	left := w.request.partRows
	if w.spool != nil {
		left -= w.part.Rows
	}
	return int(min(RunRows, left)) - w.run.Len()
}

func (w *groupWriter) flush() error {
	if w.spool == nil {
		if err := w.begin(); err != nil {
			return err
		}
	}
	if err := w.spool.write(&w.run); err != nil {
		return err
	}
	w.part.Rows += int64(w.run.Len())
	w.run.IDs.Reset()
	for _, column := range w.run.Columns {
		column.Reset()
	}
	if w.part.Rows == w.request.partRows {
		return w.seal()
	}
	return nil
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (w *groupWriter) begin() error {
	if len(w.written) == maxParts {
		return fault.New(fault.TooLarge, "too_large", "the export would have more than %d parts; raise part_rows", maxParts)
	}
	file, name, err := w.create()
	if err != nil {
		return err
	}
	w.spool, w.part = newSpoolWriter(file), &Part{File: w.group, Spool: name}
	if label := w.group.Group; label != "" {
		if !plainName.MatchString(label) {
			label = "split"
		}
		w.files++
		w.part.Name = fmt.Sprintf("%05d-%s.%s", w.files, label, w.export.Format)
	}
	w.written, w.parts = append(w.written, w.part), w.parts+1
	return nil
}

func (w *groupWriter) seal() error {
	spool, part := w.spool, w.part
	if err := spool.buffer.Flush(); err != nil {
		return err
	}
	w.spool = nil
	w.finish(spool, part)
	return nil
}
