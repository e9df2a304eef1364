package index

// rowsOf returns the rows that have any of the entries, which are tidy and not none.
func (w *worker) rowsOf(s *segment, entries []span, multi bool, dst *bitmap) part {
	if len(entries) == 1 {
		if p, found := s.storedRows(entries[0], multi); found {
			return p
		}
	}
	start := w.mark()
	defer w.release(start)
	w.lists, w.pending = w.lists[:0], w.pending[:0]
	negated := w.addEntries(s, entries, multi)
	operands := w.operands[start.operands:]
	// A plain tag's entries share no row, so adding and removing rows are both exclusive or.
	combine, change := kernels.xor, kernels.toggleRows
	if multi {
		combine, change = kernels.or, kernels.setRows
	}
	switch {
	case len(operands) == 1 && len(w.lists)+len(w.pending) == 0:
		return part{bits: operands[0].bits, negated: negated}
	case len(operands) == 0:
		clear(dst[:w.block.words])
	default:
		combine(dst, operands, w.block.words)
	}
	for _, rows := range w.lists {
		change(dst, rows)
	}
	change(dst, w.pending)
	return part{bits: dst, negated: negated}
}

// storedRows returns the rows of the entries if the segment has them as they are.
func (s *segment) storedRows(entries span, multi bool) (p part, found bool) {
	if entries.len() == s.entries && s.present() == allRows {
		return everyone, true
	}
	if entries.len() == s.entries && s.present() != noBitmap {
		return part{bits: s.bitmapAt(s.present())}, true
	}
	first := s.firstPiece(entries)
	return part{bits: first.bits, rows: first.rows}, first.entries == entries && (entries.len() == 1 || !multi && len(first.rows) <= listRows/2)
}

// addEntries collects bitmaps and lists that together make the entries' rows, or their complement.
func (w *worker) addEntries(s *segment, entries []span, multi bool) (negated bool) {
	at := 0
	for _, next := range entries {
		if next.first >= int(s.bins[at+1].entry) {
			at = s.binOf(next.first)
		}
		in, after := &s.bins[at], &s.bins[at+1]
		if next.end < int(after.entry) {
			if rows := s.postings[s.postingOf(next.first, in):s.postingOf(next.end, in)]; multi || len(rows) <= s.manyPostings() {
				w.addList(rows)
				continue
			}
		}
		if last := s.binOf(next.end); !multi && (last-at > 1 || in.bitmap == noBitmap && s.itemsOf(next) > s.manyPostings()) {
			negated = negated != w.addBelow(s, next.first, at) != w.addBelow(s, next.end, last)
			continue
		}
		s.eachPiece(next, func(p piece) {
			if p.bits != nil {
				w.operands = append(w.operands, operand{bits: p.bits})
			} else {
				w.addList(p.rows)
			}
		})
	}
	return negated
}

// manyPostings take longer to set than the two ends of a range.
func (s *segment) manyPostings() int { return wordsFor(s.rows) * 64 / heavyShare * 3 / 2 }

// addBelow collects the rows of a plain tag's entries below one: those below the nearer edge of its
// bin, and the postings in between.
func (w *worker) addBelow(s *segment, entry, at int) (negated bool) {
	edge := &s.bins[at]
	if posting := s.postingOf(entry, edge); posting > int(edge.posting) {
		if after := &s.bins[at+1]; int(after.posting)-posting < posting-int(edge.posting) {
			edge = after
		}
		w.addList(s.postings[min(posting, int(edge.posting)):max(posting, int(edge.posting))])
	}
	if edge.before >= 0 {
		w.operands = append(w.operands, operand{bits: s.bitmapAt(edge.before)})
	}
	return edge.before == allRows
}

// addList joins short lists into one, by a copy of fixed length so that no branch depends on theirs.
func (w *worker) addList(rows []uint16) {
	const short = 8
	if len(rows) > short || cap(rows) < short {
		prefetchAll(rows[:min(len(rows), listRows/4)])
		w.lists = append(w.lists, rows)
		return
	}
	*(*[short]uint16)(grow(&w.pending, short)) = [short]uint16(rows[:short])
	w.pending = w.pending[:len(w.pending)-short+len(rows)]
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
