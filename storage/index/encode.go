package index

import (
	"errors"

	"lasso/query"
	"lasso/storage"
)

// These shares of a block's rows trade size for speed. Setting a thousand bits from a list takes
// about as long as reading a bitmap, which has the size of a list of four thousand.
const (
	heavyShare      = 32 // a value that one row in so many has gets a bitmap
	heavyShareMulti = 64 // a multi tag has no bitmaps for ranges, and spends their room here
	binShare        = 16 // a run of light values ends once it has one row in so many
)

// encoder turns staged columns into bytes, and keeps its memory from one to the next.
type encoder struct {
	sorter
	segment segment
	out     codec

	order   []uint32 // the items, by value and then by row
	starts  []uint64 // each entry's place in order, and its length
	keys    []uint64 // each entry's key, unsigned; or
	texts   []string // each entry's text
	ranks   []uint32 // each staged text's entry
	rows    []uint16 // each item's row, in order
	codes   []uint32
	numbers []uint64
	grades  []uint8
	stored  []storedBitmap
	covered bitmap // the rows of the bins so far
	own     bitmap // those of one bin
}

func (e *encoder) encodeIDs(ids storage.IDs) []byte {
	d := &e.segment.values
	if len(ids.Texts) > 0 {
		d.fillTexts(ids.Texts, &e.numbers)
	} else {
		d.fillNumbers(ids.Numbers)
	}
	return e.out.encode(d)
}

// reset empties what goes on a shelf.
func (e *encoder) reset() {
	s := &e.segment
	s.bins, s.branches, s.bitmaps, e.stored = s.bins[:0], s.branches[:0], s.bitmaps[:0], e.stored[:0]
}

// encode needs a column with at least one item.
func (e *encoder) encode(tag query.Tag, staged *stagedColumn, rows int, symbols *symbolBuilder) ([]byte, error) {
	s := &e.segment
	if e.sortItems(staged); tag.Multi && e.repeatsAnItem() {
		return nil, errors.New("a profile has one value twice")
	}
	s.rows, s.entries = rows, len(e.starts)-1
	e.encodeValues(symbols)
	s.half, s.postings = 0, s.postings[:0]
	if clear(e.covered[:wordsFor(rows)]); !tag.Multi && e.suitsWindows() {
		e.encodeWindows()
	} else {
		e.encodeBins(tag.Multi)
	}
	if e.endBins(tag.Multi); tag.Multi {
		e.encodeBranches()
	}
	e.encodeCodes(tag.Multi, staged, len(symbols.values))
	if tag.Multi {
		s.weights.fill(staged.weights, e.order, &e.grades)
	} else {
		s.weights = weights{s.weights.floors[:0], s.weights.grades[:0], s.weights.exact[:0]}
	}
	for entry := range e.starts {
		e.starts[entry] -= uint64(entry)
	}
	s.repeats.fill(e.starts)
	return e.out.encode(s), nil
}

// repeatsAnItem looks for neighbours of one row that are not in different entries.
func (e *encoder) repeatsAnItem() bool {
	repeats := 0
	for i, row := range e.rows[1:] {
		repeats += oneIf(row == e.rows[i])
	}
	for _, start := range e.starts[1 : len(e.starts)-1] {
		repeats -= oneIf(e.rows[start] == e.rows[start-1])
	}
	return repeats > 0
}

func (e *encoder) value(entry int) query.Value {
	if len(e.texts) > 0 {
		return query.Value{Text: e.texts[entry]}
	}
	return query.Value{Key: signed(e.keys[entry])}
}

func (e *encoder) rowsOf(entries span) []uint16 {
	return e.rows[e.starts[entries.first]:e.starts[entries.end]]
}

func (e *encoder) encodeValues(symbols *symbolBuilder) {
	s := &e.segment
	switch s.symbols = symbols.assign(s.symbols[:0], e.starts, e.value); {
	case s.shared():
		s.values.fillNumbers(nil)
	case len(e.texts) > 0:
		s.values.fillTexts(e.texts, &e.numbers)
	default:
		s.values.fillNumbers(e.keys)
	}
	s.values.addMarks(&e.codes)
}

func (e *encoder) encodeBins(multi bool) {
	s, words := &e.segment, wordsFor(e.segment.rows)
	heavy := e.heavy(multi)
	for entry := 0; entry < s.entries; {
		next := bin{uint32(entry), uint32(e.starts[entry]), uint32(len(s.postings)), noBitmap, noBitmap}
		switch {
		case multi || entry == 0:
		case entry == 1 && s.bins[0].bitmap != noBitmap:
			next.before = s.bins[0].bitmap
		default:
			next.before = e.store(&e.covered, rangeKeys+uint64(len(s.bins)), false)
		}
		end := e.binEnd(entry, heavy, words*64/binShare)
		if rows := e.rowsOf(span{entry, end}); end == entry+1 && len(rows) >= heavy {
			clear(e.own[:words])
			kernels.setRows(&e.own, rows)
			kernels.or(&e.covered, []operand{{bits: &e.covered}, {bits: &e.own}}, words)
			key := uint64(len(s.bins))
			if s.shared() {
				key = uint64(s.symbols[entry])
			}
			next.bitmap = e.store(&e.own, key, multi)
		} else {
			kernels.setRows(&e.covered, rows)
			s.postings = append(s.postings, rows...)
		}
		s.bins, entry = append(s.bins, next), end
	}
}

// heavy is the fewest rows that are worth a bitmap.
func (e *encoder) heavy(multi bool) int {
	if multi {
		return wordsFor(e.segment.rows) * 64 / heavyShareMulti
	}
	return wordsFor(e.segment.rows) * 64 / heavyShare
}

// endBins adds the bin that marks the end, and leads to the rows of all the others.
func (e *encoder) endBins(multi bool) {
	s, present := &e.segment, int32(noBitmap)
	switch s.filled = kernels.countAnd([]operand{{bits: &e.covered}}, wordsFor(s.rows)); {
	case s.filled == s.rows:
		present = allRows
	case len(e.rows) >= e.heavy(multi):
		present = e.store(&e.covered, presentKey, false)
	}
	s.bins = append(s.bins, bin{uint32(s.entries), uint32(len(e.rows)), uint32(len(s.postings)), noBitmap, present})
}

// binEnd finds the entry after the bin that starts at first.
func (e *encoder) binEnd(first, heavy, full int) int {
	for entry := first; entry < e.segment.entries; entry++ {
		if int(e.starts[entry+1]-e.starts[entry]) >= heavy {
			return max(entry, first+1)
		}
		if int(e.starts[entry+1]-e.starts[first]) >= full {
			return entry + 1
		}
	}
	return e.segment.entries
}

// The keys of the bitmaps that are not one value's.
const (
	presentKey = 1 << 32
	rangeKeys  = presentKey + 1
)

func (e *encoder) store(b *bitmap, key uint64, ranked bool) int32 {
	s := &e.segment
	place, words := len(s.bitmaps), wordsFor(s.rows)
	if s.bitmaps = append(s.bitmaps, b[:words]...); ranked {
		s.bitmaps = appendRanks(s.bitmaps, b, words)
	}
	e.stored = append(e.stored, storedBitmap{key, span{place, len(s.bitmaps)}})
	return int32(place)
}

// encodeCodes leaves the codes out where reading every bin costs no more than reading them would.
func (e *encoder) encodeCodes(multi bool, staged *stagedColumn, symbols int) {
	const fewBins = 8
	s := &e.segment
	s.codes.data = s.codes.data[:0]
	s.offsets.fill(nil)
	if len(s.postings) < s.rows/8 && len(s.bins)-1 <= fewBins {
		return
	}
	var codes []uint32
	if multi {
		codes = resize(&e.codes, len(e.order))
		e.encodeOffsets(staged.rows)
	} else {
		codes = resize(&e.codes, s.rows)
		for row := range len(codes) * oneIf(s.filled < s.rows) {
			codes[row] = uint32(s.missingCode())
		}
	}
	for entry := range s.entries {
		code, first, end := uint32(entry), e.starts[entry], e.starts[entry+1]
		if s.shared() {
			code = s.symbols[entry]
		}
		if multi {
			for _, item := range e.order[first:end] {
				codes[item] = code
			}
		} else {
			for _, row := range e.rows[first:end] {
				codes[row] = code
			}
		}
	}
	greatest := symbols
	if !s.shared() {
		greatest = s.entries - oneIf(s.filled == s.rows)
	}
	if multi {
		pack(&s.codes, codes, wholeBytes(greatest))
	} else {
		pack(&s.codes, codes, uint64(greatest))
	}
}

func (e *encoder) encodeOffsets(rows []uint16) {
	offsets := zeroed(&e.numbers, e.segment.rows+1)
	for item, row := range rows {
		offsets[int(row)+1] = uint64(item + 1)
	}
	for row := range e.segment.rows {
		offsets[row+1] = max(offsets[row+1], offsets[row])
	}
	e.segment.offsets.fill(offsets)
}
