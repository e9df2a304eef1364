package index

import "unsafe"

// lookAhead prefetches what the next blocks will need. Finding a leaf's rows is a chain of cache misses
// that would take as long as reading them, so each link is asked for a block earlier than the next.
func (m *match) lookAhead(w *worker) {
	ahead := m.column.segments[w.block.number:]
	if len(ahead) < 4 {
		return
	}
	prefetch(unsafe.Pointer(&ahead[3]), int(unsafe.Offsetof(ahead[3].codes)))
	if s := &ahead[2]; s.entries > 0 {
		prefetchAll(s.bins)
		prefetchAll(s.branches)
		for _, hint := range m.hints[:min(len(m.hints), 4)] {
			m.column.prefetchEntry(s, hint.first)
			if hint.len() > frameLength/2 {
				m.column.prefetchEntry(s, hint.end)
			}
		}
	}
	if s := &ahead[1]; m.single && m.column.complete(s) && s.half == 0 {
		p := s.firstPiece(m.ranks[0])
		if p.bits != nil {
			prefetchAll(p.bits[:stripWords])
		}
		prefetchAll(p.rows[:min(len(p.rows), 4*fewRows)])
	}
}

// lookAlong is lookAhead for a leaf with routes. The processor follows the bitmaps and the routes by itself.
func (m *match) lookAlong(w *worker) {
	next := w.block.number + 1
	if next+2 >= len(m.column.segments) {
		return
	}
	later := &m.column.segments[next+2]
	prefetch(unsafe.Pointer(&later.bitmaps), int(unsafe.Offsetof(later.half)-unsafe.Offsetof(later.bitmaps)))
	for _, routes := range m.way.routes {
		if r := routes[next]; r.first < r.end {
			prefetchAll(m.column.segments[next].postings[r.first:min(r.end, r.first+4*fewRows)])
		}
	}
}

// prefetchEntry asks for the surroundings of an entry, as far as a search is likely to stray.
func (c *column) prefetchEntry(s *segment, entry int) {
	entry = min(entry, s.entries-1)
	near := span{entry, entry + 1}
	if !c.complete(s) {
		stray := 1 + min(2*frameLength, s.entries/64)
		near = span{max(0, entry-stray), min(s.entries, entry+stray)}
		if s.shared() {
			prefetchAll(s.symbols[near.first:near.end])
		} else {
			s.values.numbers.prefetch(near)
		}
	}
	if len(s.postings) > 0 {
		s.repeats.prefetch(near)
	}
}

func (a *ascending) prefetch(places span) {
	prefetchAll(a.bases[places.first/frameLength : ceilDiv(places.end, frameLength)])
	prefetch(a.deltas.reader().address(places.first), places.len()*a.deltas.width/8+1)
}

func prefetchAll[T any](list []T) {
	if len(list) > 0 {
		prefetch(unsafe.Pointer(&list[0]), len(list)*int(unsafe.Sizeof(list[0])))
	}
}
