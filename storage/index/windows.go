package index

// An ordered tag of some dozens of values, such as an age, has few common values and is nearly always
// asked by range. Its segments keep windows in place of other bitmaps and of postings.
//
// The entries stand in a circle of 2*half places, of which the last is for the rows that lack the tag.
// Window j is the rows of the half circle from place j on. Only the first half are stored, as the others
// are their complements. A range of up to half the circle is the window at its start less the one at its
// end. A longer range is the complement of the rest of the circle.
const maxWindowed = 100 // entries

// suitsWindows reports whether most of a plain tag's rows would be postings of only a few values.
func (e *encoder) suitsWindows() bool {
	if len(e.texts) > 0 || e.segment.entries > maxWindowed {
		return false
	}
	light := 0
	for entry := range e.segment.entries {
		if items := len(e.rowsOf(span{entry, entry + 1})); items < e.heavy(false) {
			light += items
		}
	}
	return light > e.heavy(false)*heavyShare/2
}

// encodeWindows gives each entry a bin, and each of the first half of the bins its window.
func (e *encoder) encodeWindows() {
	s, window := &e.segment, &e.own
	s.half = s.entries/2 + 1
	clear(window[:])
	kernels.setRows(window, e.rowsOf(span{0, s.half}))
	kernels.setRows(&e.covered, e.rows)
	for entry := range s.entries {
		s.bins = append(s.bins, bin{uint32(entry), uint32(e.starts[entry]), 0, noBitmap, noBitmap})
		if entry < s.half {
			s.bins[entry].before = e.store(window, rangeKeys+uint64(entry), false)
			kernels.toggleRows(window, e.rowsOf(span{entry, entry + 1}))
			kernels.toggleRows(window, e.rowsOf(span{min(entry+s.half, s.entries), min(entry+s.half+1, s.entries)}))
		}
	}
}

// routeToWindow leads to the window at a place, or to its complement from half on. Its run of postings
// is empty, and starts at the place so that betweenWindows can tell.
func (s *segment) routeToWindow(place int) route {
	return route{s.bins[place-s.half*oneIf(place >= s.half)].before, uint32(place), uint32(place)}
}

// betweenWindows returns two operands that both have the rows from one window's start up to another's,
// or else that both have all of the other rows.
func (s *segment) betweenWindows(from, to route) (first, second operand, negated bool) {
	if negated = int(to.first-from.first) > s.half; negated {
		from, to = to, from
	}
	return part{bits: s.bitmapAt(from.bitmap), negated: int(from.first) >= s.half}.operand(),
		part{bits: s.bitmapAt(to.bitmap), negated: int(to.first) < s.half}.operand(), negated
}
