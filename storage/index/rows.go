package index

// rowsOf returns the rows that have any of the entries, which are tidy and not none.
func (w *worker) rowsOf(s *segment, entries []span, multi bool, dst *bitmap) part {
	if len(entries) == 1 {
		if p, found := s.storedRows(entries[0], multi); found {
			return p
		}
	}
	u := w.newUnion(s, multi, dst)
	u.addEntries(entries)
	return u.rows()
}

// storedRows returns the rows of the entries if the segment has them as they are.
func (s *segment) storedRows(entries span, multi bool) (p part, found bool) {
	if entries.len() == s.entries && s.present() == allRows {
		return everyone, true
	}
	if entries.len() == s.entries && s.present() != noBitmap {
		return part{bits: s.bitmapAt(s.present())}, true
	}
	if s.half > 0 {
		return part{}, false
	}
	first := s.firstPiece(entries)
	return part{bits: first.bits, rows: first.rows}, first.entries == entries && (entries.len() == 1 || !multi && len(first.rows) <= listRows/2)
}

// rowsAlong returns the rows that the itinerary leads to in the worker's block.
func (w *worker) rowsAlong(c *column, way *itinerary, dst *bitmap) part {
	number := w.block.number
	s := &c.segments[number]
	if len(way.routes) == 1 {
		r := way.routes[0][number]
		if r.bitmap >= 0 {
			return part{bits: s.bitmapAt(r.bitmap)}
		}
		return part{rows: s.postings[r.first:r.end]}
	}
	u := w.newUnion(s, c.tag.Multi, dst)
	for i := 0; i < way.ends; i += 2 {
		u.addBetween(way.routes[i][number], way.routes[i+1][number])
	}
	for _, value := range way.routes[way.ends:] {
		u.follow(value[number])
	}
	return u.rows()
}

// union collects bitmaps and lists that together make the rows of some entries, or their complement.
type union struct {
	*worker
	segment *segment
	dst     *bitmap
	start   mark
	multi   bool
	negated bool
}

func (w *worker) newUnion(s *segment, multi bool, dst *bitmap) union {
	w.lists, w.pending = w.lists[:0], w.pending[:0]
	return union{worker: w, segment: s, dst: dst, start: w.mark(), multi: multi}
}

func (u *union) addEntries(entries []span) {
	s, at := u.segment, 0
	for _, next := range entries {
		if s.half > 0 {
			u.addBetween(s.routeToWindow(next.first), s.routeToWindow(next.end))
			continue
		}
		if len(s.branches) > 0 {
			if next = u.addBranches(next); next.len() == 0 {
				continue
			}
		}
		if next.first >= int(s.bins[at+1].entry) {
			at = s.binOf(next.first)
		}
		in, after := &s.bins[at], &s.bins[at+1]
		if next.end < int(after.entry) {
			if rows := s.postings[s.postingOf(next.first, in):s.postingOf(next.end, in)]; u.multi || len(rows) <= s.manyPostings() {
				u.addList(rows)
				continue
			}
		}
		if last := s.binOf(next.end); !u.multi && (last-at > 1 || in.bitmap == noBitmap && s.itemsOf(next) > s.manyPostings()) {
			u.addBetween(s.routeBelow(next.first, at), s.routeBelow(next.end, last))
			continue
		}
		u.addPieces(next)
	}
}

func (u *union) addPieces(entries span) {
	u.segment.eachPiece(entries, func(p piece) {
		if p.bits != nil {
			u.operands = append(u.operands, operand{bits: p.bits})
		} else {
			u.addList(p.rows)
		}
	})
}

// manyPostings take longer to set than the two ends of a range.
func (s *segment) manyPostings() int { return wordsFor(s.rows) * 64 / heavyShare * 3 / 2 }

// addBetween adds a range of a plain tag's entries, given the routes below its ends.
func (u *union) addBetween(from, to route) {
	if u.segment.half == 0 {
		u.follow(from)
		u.follow(to)
		return
	}
	rows := u.dst
	if len(u.operands) > u.start.operands {
		rows = u.take()
	}
	first, second, negated := u.segment.betweenWindows(from, to)
	u.and(rows, first, second)
	u.operands, u.negated = append(u.operands, operand{bits: rows}), u.negated != negated
}

func (u *union) follow(r route) {
	if r.bitmap >= 0 {
		u.operands = append(u.operands, operand{bits: u.segment.bitmapAt(r.bitmap)})
	}
	if r.first < r.end {
		u.addList(u.segment.postings[r.first:r.end])
	}
	u.negated = u.negated != (r.bitmap == allRows)
}

// addList joins short lists into one, by a copy of fixed length so that no branch depends on theirs.
func (u *union) addList(rows []uint16) {
	const short = 8
	if len(rows) > short || cap(rows) < short {
		prefetchAll(rows[:min(len(rows), listRows/4)])
		u.lists = append(u.lists, rows)
		return
	}
	*(*[short]uint16)(grow(&u.pending, short)) = [short]uint16(rows[:short])
	u.pending = u.pending[:len(u.pending)-short+len(rows)]
}

// rows ends the union.
func (u *union) rows() part {
	operands, listed := u.operands[u.start.operands:], len(u.lists)+len(u.pending) > 0
	u.release(u.start)
	// A plain tag's entries share no row, so adding and removing rows are both exclusive or.
	combine, change := kernels.xor, kernels.toggleRows
	if u.multi {
		combine, change = kernels.or, kernels.setRows
	}
	switch {
	case len(operands) == 0 && !listed:
		return part{negated: u.negated}
	case len(operands) == 1 && !listed:
		return part{bits: operands[0].bits, negated: u.negated}
	case len(operands) == 0:
		clear(u.dst[:u.block.words])
	default:
		combine(u.dst, operands, u.block.words)
	}
	for _, rows := range u.lists {
		change(u.dst, rows)
	}
	change(u.dst, u.pending)
	return part{bits: u.dst, negated: u.negated}
}

// weightedRows returns the rows that have any of the entries with a weight that passes.
func (w *worker) weightedRows(s *segment, entries []span, test weightTest, dst *bitmap) part {
	if test.passesNone() {
		return part{}
	}
	clear(dst[:w.block.words])
	for _, next := range entries {
		s.eachPiece(next, func(p piece) {
			prefetchAll(p.rows)
			chosen := test.choose(w, p.items)
			if p.bits != nil {
				kernels.deposit(dst, p.bits, chosen, w.block.words)
			} else {
				eachBit(chosen[:ceilDiv(len(p.rows), 64)], func(item int) { dst.set(p.rows[item]) })
			}
		})
	}
	return part{bits: dst}
}
