package staging

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"math"
	"slices"

	"lasso/query"
	"lasso/storage"
	"lasso/storage/clickhouse/native"
)

// runBytes is how much a sorter holds in memory. Tests lower it.
var runBytes = 64 << 20

// sorter orders profiles by id on disk, those of one id as they came. A row is one record: its id,
// and then for each field with items its place, their count and the items.
type sorter struct {
	names []string
	tags  []query.Tag

	file    *recordFile
	runs    []*recordReader
	arena   []byte
	entries []entry
}

// entry is a record of the arena. Its key orders ids, except strings that share their first bytes.
type entry struct {
	key        uint64
	start, end uint32
}

func newSorter(dir string, fields query.Fields) (*sorter, error) {
	file, err := newRecordFile(dir)
	s := &sorter{names: fields.Names(), file: file}
	for _, name := range s.names {
		s.tags = append(s.tags, fields[name])
	}
	return s, err
}

func (s *sorter) add(batch *storage.Batch) error {
	var places []int
	var columns []*storage.Column
	for place, name := range s.names {
		if column := batch.Columns[name]; column != nil && len(column.Keys)+len(column.Codes) > 0 {
			places, columns = append(places, place), append(columns, column)
		}
	}
	for row := range batch.Len() {
		start := len(s.arena)
		key := s.appendID(batch.IDs.At(row))
		for i, column := range columns {
			if first, end := column.Span(row); first < end {
				s.appendItems(places[i], column, first, end)
			}
		}
		s.entries = append(s.entries, entry{key, uint32(start), uint32(len(s.arena))})
		if len(s.arena) >= runBytes {
			if err := s.spill(); err != nil {
				return err
			}
		}
	}
	return nil
}

// addEarlier adds rows as if they had come before all the others.
func (s *sorter) addEarlier(rows storage.Stream) error {
	if err := s.spill(); err != nil {
		return err
	}
	later := s.runs
	s.runs = nil
	if err := rows(s.add); err != nil {
		return err
	}
	err := s.spill()
	s.runs = append(s.runs, later...)
	return err
}

// appendID writes the id's key, and then its text, which is empty for an integer.
func (s *sorter) appendID(id query.ID) (key uint64) {
	var prefix [8]byte
	copy(prefix[:], id.Text)
	key = id.Number | binary.BigEndian.Uint64(prefix[:])
	s.arena = native.AppendText(binary.LittleEndian.AppendUint64(s.arena, key), id.Text)
	return key
}

func (s *sorter) appendItems(place int, column *storage.Column, first, end int) {
	out := binary.AppendUvarint(binary.AppendUvarint(s.arena, uint64(place)), uint64(end-first))
	for i := first; i < end; i++ {
		if len(column.Codes) > 0 {
			out = native.AppendText(out, column.Texts[column.Codes[i]])
		} else {
			out = binary.AppendVarint(out, column.Keys[i])
		}
		if s.tags[place].Multi {
			out = binary.LittleEndian.AppendUint64(out, math.Float64bits(column.Weights[i]))
		}
	}
	s.arena = out
}

func idText(record []byte) []byte {
	in := cursor(record[8:])
	return in.text()
}

// spill writes the arena as one sorted run.
func (s *sorter) spill() error {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Or(bytes.Compare(idText(s.arena[a.start:]), idText(s.arena[b.start:])), cmp.Compare(a.start, b.start))
	})
	start := s.file.size
	for _, e := range s.entries {
		if err := s.file.write(s.arena[e.start:e.end]); err != nil {
			return err
		}
	}
	run, err := s.file.section(start, s.file.size)
	s.runs, s.arena, s.entries = append(s.runs, run), s.arena[:0], s.entries[:0]
	return err
}

// sorted yields the records of all runs in order. Each is valid only during its call.
func (s *sorter) sorted(yield func(record []byte) error) error {
	s.arena, s.entries = nil, nil
	var heads runHeap
	for place, run := range s.runs {
		head := &runHead{place: place, run: run}
		if err := head.advance(); err != nil {
			return err
		}
		heads = append(heads, head)
	}
	heap.Init(heads)
	for heads[0].record != nil {
		if err := yield(heads[0].record); err != nil {
			return err
		}
		if err := heads[0].advance(); err != nil {
			return err
		}
		heap.Fix(heads, 0)
	}
	return nil
}

type runHead struct {
	key    uint64
	record []byte // nil at the run's end
	place  int
	run    *recordReader
}

func (h *runHead) advance() (err error) {
	h.key = math.MaxUint64
	if h.record, err = h.run.next(); h.record != nil {
		h.key = binary.LittleEndian.Uint64(h.record)
	}
	return err
}

// runHeap keeps its size: a finished run sinks to the bottom.
type runHeap []*runHead

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (runHeap) Push(any)        {}
func (runHeap) Pop() any        { return nil }

func (h runHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	switch {
	case a.key != b.key:
		return a.key < b.key
	case a.record == nil || b.record == nil:
		return a.record != nil
	}
	return cmp.Or(bytes.Compare(idText(a.record), idText(b.record)), cmp.Compare(a.place, b.place)) < 0
}
