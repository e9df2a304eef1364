package index

import (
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

	order   []keyed  // the items, by value and then by row
	starts  []uint64 // each entry's place in order, and its length
	texts   []string // each entry's text
	ranks   []uint32 // each staged text's entry
	rows    []uint16 // each item's row, in order
	codes   []uint32
	numbers []uint64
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

// encode needs a column with at least one item.
func (e *encoder) encode(tag query.Tag, staged *stagedColumn, rows int, symbols *symbolBuilder) []byte {
	s := &e.segment
	e.sortItems(staged)
	s.rows, s.entries = rows, len(e.starts)-1
	e.encodeValues(symbols)
	e.encodeBins(tag.Multi)
	e.encodeCodes(tag.Multi, staged, len(symbols.values))
	if tag.Multi {
		s.weights.fill(staged.weights, e.order)
	} else {
		s.weights = weights{s.weights.floors[:0], s.weights.grades[:0], s.weights.exact[:0]}
	}
	s.starts.fill(e.starts)
	return e.out.encode(s)
}

func (e *encoder) sortItems(staged *stagedColumn) {
	e.rankTexts(staged.texts)
	list := e.start(len(staged.keys))
	if len(e.texts) > 0 {
		for i, text := range staged.keys {
			list[i] = keyed{uint64(e.ranks[text]), uint32(i)}
		}
	} else {
		for i, key := range staged.keys {
			list[i] = keyed{unsigned(key), uint32(i)}
		}
	}
	e.order = e.sort()
	rows, starts := resize(&e.rows, len(list)), resize(&e.starts, len(list)+1)
	entries, previous := 0, ^e.order[0].key
	for i, item := range e.order {
		rows[i], starts[entries] = staged.rows[item.place], uint64(i)
		entries, previous = entries+oneIf(item.key != previous), item.key
	}
	e.starts = append(starts[:entries], uint64(len(list)))
}

func (e *encoder) rankTexts(texts []string) {
	e.texts = e.texts[:0]
	ranks := resize(&e.ranks, len(texts))
	for _, text := range e.sortTexts(texts) {
		if ranks[text.place] = uint32(text.key); int(text.key) == len(e.texts) {
			e.texts = append(e.texts, texts[text.place])
		}
	}
}

func (e *encoder) value(entry int) query.Value {
	if len(e.texts) > 0 {
		return query.Value{Text: e.texts[entry]}
	}
	return query.Value{Key: signed(e.order[e.starts[entry]].key)}
}

func (e *encoder) encodeValues(symbols *symbolBuilder) {
	s := &e.segment
	switch s.symbols = symbols.assign(s.symbols[:0], e.starts, e.value); {
	case s.shared():
		s.values.fillNumbers(nil)
	case len(e.texts) > 0:
		s.values.fillTexts(e.texts, &e.numbers)
	default:
		keys := resize(&e.numbers, s.entries)
		for entry := range keys {
			keys[entry] = e.order[e.starts[entry]].key
		}
		s.values.fillNumbers(keys)
	}
}

func (e *encoder) encodeBins(multi bool) {
	s, words := &e.segment, wordsFor(e.segment.rows)
	s.bins, s.bitmaps, s.postings = s.bins[:0], s.bitmaps[:0], s.postings[:0]
	heavy := words * 64 / heavyShare
	if multi {
		heavy = words * 64 / heavyShareMulti
	}
	clear(e.covered[:words])
	for entry := 0; entry < s.entries; {
		next := bin{uint32(entry), uint32(e.starts[entry]), uint32(len(s.postings)), noBitmap, noBitmap}
		switch {
		case multi || entry == 0:
		case entry == 1 && s.bins[0].bitmap != noBitmap:
			next.before = s.bins[0].bitmap
		default:
			next.before = e.store(&e.covered)
		}
		end := e.binEnd(entry, heavy, words*64/binShare)
		if rows := e.rows[e.starts[entry]:e.starts[end]]; end == entry+1 && len(rows) >= heavy {
			clear(e.own[:words])
			kernels.setRows(&e.own, rows)
			kernels.or(&e.covered, []operand{{bits: &e.covered}, {bits: &e.own}}, words)
			next.bitmap = e.store(&e.own)
		} else {
			kernels.setRows(&e.covered, rows)
			s.postings = append(s.postings, rows...)
		}
		s.bins, entry = append(s.bins, next), end
	}
	switch s.filled = kernels.countAnd([]operand{{bits: &e.covered}}, words); {
	case s.filled == s.rows:
		s.present = allRows
	case len(e.rows) >= heavy:
		s.present = int(e.store(&e.covered))
	default:
		s.present = noBitmap
	}
	s.bins = append(s.bins, bin{uint32(s.entries), uint32(len(e.rows)), uint32(len(s.postings)), noBitmap, int32(s.present)})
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

func (e *encoder) store(b *bitmap) int32 {
	s := &e.segment
	place := len(s.bitmaps)
	s.bitmaps = append(s.bitmaps, b[:wordsFor(s.rows)]...)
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
		for row := range codes {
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
				codes[item.place] = code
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
	pack(&s.codes, codes, uint64(greatest))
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
