package staging

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"lasso/query"
	"lasso/storage"
)

// The merger ends a batch at whichever of these comes first.
const (
	batchRows  = 1 << 16
	batchCells = 1 << 22
	batchBytes = 16 << 20
)

// merger folds the sorted records of each id into one profile.
type merger struct {
	repeats storage.Repeats
	fields  []*mergedField
	yield   func(*storage.Batch) error

	batch storage.Batch
	size  int
	id    []byte // of the profile in hand, as records spell it
}

type mergedField struct {
	storage.Column
	tag   query.Tag
	codes map[string]uint32
}

func newMerger(s *sorter, repeats storage.Repeats, yield func(*storage.Batch) error) *merger {
	m := &merger{repeats: repeats, yield: yield, batch: storage.Batch{Columns: map[string]*storage.Column{}}}
	for place, name := range s.names {
		field := &mergedField{tag: s.tags[place], codes: map[string]uint32{}}
		m.fields, m.batch.Columns[name] = append(m.fields, field), &field.Column
	}
	return m
}

func (m *merger) add(record []byte) error {
	in := cursor(record)
	key, text := in.word(), in.text()
	switch id := record[:len(record)-len(in)]; {
	case !bytes.Equal(id, m.id):
		if err := m.endProfile(false); err != nil {
			return err
		}
		m.id = append(m.id[:0], id...)
		m.batch.IDs.Append(query.ID{Number: key, Text: string(text)})
	case m.repeats == storage.RefuseRepeats:
		return &storage.RepeatedIDError{ID: m.batch.IDs.At(m.batch.Len() - 1)}
	case m.repeats == storage.KeepLast:
		for _, field := range m.fields {
			field.truncate(field.rowStart())
		}
	}
	m.size += len(record)
	for len(in) > 0 {
		field := m.fields[in.uvarint()]
		if !field.tag.Multi && m.repeats == storage.CombineRepeats {
			field.truncate(field.rowStart())
		}
		for range in.uvarint() {
			field.readItem(&in)
		}
	}
	return nil
}

func (m *merger) endProfile(final bool) error {
	if m.id == nil {
		return nil
	}
	for _, field := range m.fields {
		if field.tag.Multi && m.repeats == storage.CombineRepeats {
			field.truncate(dropRepeats(&field.Column, field.rowStart(), field.items(), field.rowStart()))
		}
		field.Ends = append(field.Ends, uint32(field.items()))
	}
	if rows := m.batch.Len(); !final && rows < batchRows && rows*len(m.fields) < batchCells && m.size < batchBytes {
		return nil
	}
	err := m.yield(&m.batch)
	m.batch.IDs.Reset()
	m.size = 0
	for _, field := range m.fields {
		field.Reset()
		clear(field.codes)
	}
	return err
}

func (f *mergedField) items() int { return len(f.Keys) + len(f.Codes) }

func (f *mergedField) rowStart() int {
	if len(f.Ends) == 0 {
		return 0
	}
	return int(f.Ends[len(f.Ends)-1])
}

func (f *mergedField) truncate(items int) { truncate(&f.Column, items) }

func truncate(c *storage.Column, items int) {
	c.Keys, c.Codes, c.Weights = c.Keys[:min(items, len(c.Keys))], c.Codes[:min(items, len(c.Codes))], c.Weights[:min(items, len(c.Weights))]
}

func (f *mergedField) readItem(in *cursor) {
	if f.tag.Type.Textual() {
		text := in.text()
		code, known := f.codes[string(text)]
		if !known {
			code, f.Texts = uint32(len(f.Texts)), append(f.Texts, string(text))
			f.codes[f.Texts[code]] = code
		}
		f.Codes = append(f.Codes, code)
	} else {
		f.Keys = append(f.Keys, in.varint())
	}
	if f.tag.Multi {
		f.Weights = append(f.Weights, math.Float64frombits(in.word()))
	}
}

// dropRepeats moves a multi tag's items from first to end down to a place, each key or code once
// and with its highest weight. It returns where they end now.
func dropRepeats(c *storage.Column, first, end, to int) int {
	if len(c.Codes) > 0 {
		return keepHeaviest(c.Codes, c.Weights, first, end, to)
	}
	return keepHeaviest(c.Keys, c.Weights, first, end, to)
}

func keepHeaviest[T int64 | uint32](values []T, weights []float64, first, end, to int) int {
	type item struct {
		value  T
		weight float64
	}
	items := make([]item, 0, 16)
	for i := first; i < end; i++ {
		items = append(items, item{values[i], weights[i]})
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(b.weight, a.weight)) })
	for _, kept := range slices.CompactFunc(items, func(a, b item) bool { return a.value == b.value }) {
		values[to], weights[to] = kept.value, kept.weight
		to++
	}
	return to
}

// MergeRepeats leaves each row of a multi tag with a value once, at its highest weight. Equal
// texts must have equal codes.
func MergeRepeats(c *storage.Column) {
	first, to := 0, 0
	for row, end := range c.Ends {
		to = dropRepeats(c, first, int(end), to)
		first, c.Ends[row] = int(end), uint32(to)
	}
	truncate(c, to)
}
