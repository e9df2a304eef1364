package index

import (
	"unsafe"

	"lasso/query"
)

// column is one tag.
type column struct {
	tag      query.Tag
	segments []segment // one for each block
	symbols  symbolTable
	routes   routeTable
	filled   int64 // rows with an item
	rows     int64
	sample   *segment // the fullest, by which queries estimate and guess
	sampled  int      // its block
	local    bool     // some segment has its own dictionary
}

// emptyColumn stands for a tag that was not indexed.
func emptyColumn(x *Index) *column {
	return &column{segments: make([]segment, len(x.blocks)), rows: x.rows}
}

// symbolTable is the values that a tag's segments share. A symbol numbers a value in order of first
// sight, from 1, so that it is known when a segment is written. A rank numbers it in order of value.
type symbolTable struct {
	values  dictionary // by rank
	ranks   []uint32   // by symbol
	symbols []uint32   // by rank
	before  []uint64   // by rank, and one more: the items of all lower values
}

// segment is one tag in one block. Its distinct values, in order, are its entries. Items are ordered
// by entry and then by row, so a range of values is a range of items.
type segment struct {
	bins     []bin    // the last only marks the end
	bitmaps  []uint64 // the shelf's, which bins point into
	postings []uint16 // the row of each item of a light entry
	branches []branch
	half     int // how many windows it has, if any
	entries  int
	rows     int
	filled   int // rows with an item

	repeats ascending  // before each entry and after the last, how many more items than entries there are
	symbols []uint32   // each entry's symbol; or
	values  dictionary // each entry's value

	// codes leads from rows to values, unless the bins are as quick. A code is a symbol, or an entry
	// where the segment has its own values. A plain tag has one for each row, missingCode if need be.
	// A multi tag has one for each item, in row order, and offsets says where each row's start.
	codes   packed
	offsets ascending
	weights weights
}

// bin is one heavy entry, which has a bitmap, or a run of light ones, which have postings.
type bin struct {
	entry, item, posting uint32 // the first of each
	bitmap               int32  // where a heavy entry's rows are
	before               int32  // plain tags: where the rows of all earlier bins are, or else its window
}

// Stand-ins for a place in segment.bitmaps.
const (
	noBitmap = -1
	allRows  = -2
)

func (s *segment) shared() bool { return len(s.symbols) > 0 }

// present is where the bitmap of the rows with an item is; or noBitmap, or allRows.
func (s *segment) present() int32 { return s.bins[len(s.bins)-1].before }

func (s *segment) items() int { return int(s.bins[len(s.bins)-1].item) }

// start finds an entry's first item.
func (s *segment) start(entry int) int { return entry + int(s.repeats.at(entry)) }

func (s *segment) itemsOf(entries span) int {
	return s.start(entries.end) - s.start(entries.first)
}

func (s *segment) itemsIn(entries []span) (items int) {
	for _, next := range entries {
		items += s.itemsOf(next)
	}
	return items
}

func (s *segment) missingCode() int {
	if s.shared() {
		return 0
	}
	return s.entries
}

// bitmapAt relies on the padding at the end of the file when the block is short.
func (s *segment) bitmapAt(place int32) *bitmap { return (*bitmap)(unsafe.Pointer(&s.bitmaps[place])) }

// binOf finds an entry's bin. The entry past the last is in the bin that marks the end.
func (s *segment) binOf(entry int) int {
	at := 0
	for n := len(s.bins); n > 1; n -= n / 2 {
		at += n / 2 & atMost(uint64(s.bins[at+n/2].entry), uint64(entry))
	}
	return at
}

// postingOf finds where an entry of the bin starts among the postings.
func (s *segment) postingOf(entry int, in *bin) int {
	if entry == int(in.entry) {
		return int(in.posting)
	}
	return int(in.posting) + s.start(entry) - int(in.item)
}

// piece is consecutive entries of one bin, with their rows as a bitmap or a list.
type piece struct {
	entries span
	items   span
	bits    *bitmap
	rows    []uint16
}

// firstPiece returns as many of the entries as the first one's bin holds.
func (s *segment) firstPiece(entries span) piece {
	at := s.binOf(entries.first)
	in, next := &s.bins[at], &s.bins[at+1]
	p := piece{entries: span{entries.first, int(next.entry)}, items: span{int(in.item), int(next.item)}}
	if in.bitmap != noBitmap {
		p.bits = s.bitmapAt(in.bitmap)
		return p
	}
	if entries.first > int(in.entry) {
		p.items.first = s.start(entries.first)
	}
	if entries.end < p.entries.end {
		p.entries.end, p.items.end = entries.end, s.start(entries.end)
	}
	p.rows = s.postings[int(in.posting)+p.items.first-int(in.item):][:p.items.len()]
	return p
}

// eachPiece cuts the entries at the edges of bins.
func (s *segment) eachPiece(entries span, visit func(piece)) {
	for entries.len() > 0 {
		p := s.firstPiece(entries)
		visit(p)
		entries.first = p.entries.end
	}
}

// value returns an entry's value.
func (c *column) value(s *segment, entry int) query.Value {
	if s.shared() {
		return c.symbols.values.value(int(c.symbols.ranks[s.symbols[entry]]))
	}
	return s.values.value(entry)
}

// below counts the segment's entries below v.
func (c *column) below(s *segment, v query.Value, hint int) int {
	if s.shared() {
		return c.belowRank(s, c.symbols.values.below(v, 0), hint)
	}
	return s.values.below(v, hint)
}

// complete reports whether the segment has every symbol, so that its entries are their ranks.
func (c *column) complete(s *segment) bool { return s.shared() && s.entries == len(c.symbols.symbols) }

// belowRank counts the entries of lower rank in a segment that has symbols.
func (c *column) belowRank(s *segment, rank, hint int) int {
	if c.complete(s) {
		return rank
	}
	ranks, symbols := c.symbols.ranks, s.symbols
	return gallop(len(symbols), hint, func(entry int) bool { return int(ranks[symbols[entry]]) < rank })
}
