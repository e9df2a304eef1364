package index

import (
	"slices"

	"lasso/query"
)

// match is a leaf on a tag.
type match struct {
	estimate
	column   *column
	set      wanted
	weight   query.Range
	weighted bool
	single   bool // the set has just one of the tag's symbols

	ranks   []span    // of the set's values among the tag's symbols
	symbols []uint64  // a bit for each of their symbols, where that is worth its memory
	way     itinerary // to their rows, if the tag's table has them
	hints   []span    // where the searches ended in one segment
}

// manySearches is the number past which a search is best started from the one before it.
const manySearches = 32

func (p *planner) compileMatch(leaf query.Match) term {
	c := p.index.columns[leaf.Tag]
	if c == nil || c.filled == 0 || leaf.Weight.Empty() {
		return nobody
	}
	if !c.tag.Multi && !leaf.Weight.Contains(query.Value{Key: query.NumberKey(1)}) {
		return nobody
	}
	m := p.newMatch(c, leaf.Set)
	if len(m.ranks) == 0 && !c.local {
		return nobody
	}
	m.weight, m.weighted = leaf.Weight, c.tag.Multi && leaf.Weight != query.AnyWeight
	m.measure()
	return term{node: m}
}

func (p *planner) newMatch(c *column, set query.ValueSet) *match {
	m := &match{column: c, set: prepare(p.ctx, set)}
	m.ranks = c.ranksOf(&m.set)
	m.single = len(m.ranks) == 1 && m.ranks[0].len() == 1
	if n := len(c.symbols.ranks); len(m.ranks) > 1 && n <= len(m.ranks)*1024 {
		m.symbols = make([]uint64, ceilDiv(n, 64))
		for _, ranks := range m.ranks {
			for _, symbol := range c.symbols.symbols[ranks.first:ranks.end] {
				m.symbols[symbol/64] |= 1 << (symbol % 64)
			}
		}
	}
	if s := c.sample; s != nil && m.searches(s) <= manySearches {
		var f finder
		m.search(&f, s)
		m.hints = f.found
	}
	p.memory += 16*(cap(m.ranks)+cap(m.hints)) + 8*len(m.symbols)
	return m
}

func (c *column) ranksOf(set *wanted) []span {
	var f finder
	f.find(&c.symbols.values, set)
	return tidy(f.found)
}

// searches tells how many look-ups a segment takes. Reading all of its text counts as many.
func (m *match) searches(s *segment) int {
	if s.shared() {
		return len(m.ranks)
	}
	return len(m.set.Values) + len(m.set.Ranges) + len(m.set.Prefixes) + len(m.set.Substrings)*(manySearches+len(s.values.text)/1024)
}

// measure estimates from the tag's totals, and from one segment where those do not tell.
func (m *match) measure() {
	c, s := m.column, m.column.sample
	m.share, m.cost, m.probe = float64(m.sharedItems())/float64(c.rows), 0, missCost
	if !s.shared() {
		m.cost = float64(m.searches(s) * searchCost)
		if m.share = 0.5; m.searches(s) > manySearches {
			m.probe = searchCost
		} else {
			m.share = float64(s.itemsIn(tidy(slices.Clone(m.hints)))) / float64(s.rows)
		}
	}
	items := m.share * blockRows
	branches := 0
	for _, entries := range m.hints {
		branches += len(s.branchesIn(entries))
	}
	if !m.weighted && branches == 0 {
		m.way = c.routes.plan(m.ranks, c.sampled)
	}
	switch spans := float64(max(1, len(m.ranks))); {
	case m.way.routes != nil:
		m.cost = m.way.cost
	case branches > 0 && !m.weighted:
		m.cost, m.probe = m.cost+spans*searchCost+float64(branches)*bitmapCost, missCost/2
	case m.single && !m.weighted:
		m.cost += min(bitmapCost, 100+items*postingCost)
	case c.tag.Multi:
		m.cost, m.probe = m.cost+spans*searchCost+items/8, missCost/2
	default:
		m.cost += spans*searchCost + min(items*postingCost, spans*4*bitmapCost)
	}
	if m.share = min(m.share, 0.99); m.weighted {
		m.share, m.cost = m.share/2, m.cost+2*bitmapCost
	}
}

// sharedItems counts the set's items in all of the segments that have symbols.
func (m *match) sharedItems() (items uint64) {
	for _, ranks := range m.ranks {
		items += m.column.symbols.before[ranks.end] - m.column.symbols.before[ranks.first]
	}
	return items
}

// stored returns how many rows pass, if the tag's totals tell.
func (m *match) stored() (rows int64, known bool) {
	if m.weighted || m.column.local || !m.column.itemsAreRows(m.ranks) {
		return 0, false
	}
	return int64(m.sharedItems()), true
}

// itemsAreRows reports whether no row can have two of the values.
func (c *column) itemsAreRows(values []span) bool {
	return !c.tag.Multi || len(values) == 0 || len(values) == 1 && values[0].len() == 1
}

// itemsAreRows reports whether no row can have two items that pass.
func (m *match) itemsAreRows() bool {
	return !m.column.tag.Multi || !m.column.local && m.single
}

// countItems counts the block's items that pass, without finding their rows.
func (m *match) countItems(w *worker) (count int) {
	s := m.segment(w)
	entries := m.entries(w, s)
	if !m.weighted || len(entries) == 0 {
		return s.itemsIn(entries)
	}
	test := s.weights.test(m.weight)
	if test.passesNone() {
		return 0
	}
	for _, next := range entries {
		items := span{s.start(next.first), s.start(next.end)}
		count += countBits(test.choose(w, items)[:ceilDiv(items.len(), 64)])
	}
	return count
}

func (m *match) search(f *finder, s *segment) {
	if !s.shared() {
		f.find(&s.values, &m.set)
		return
	}
	for _, ranks := range m.ranks {
		hint := f.hint()
		first := m.column.belowRank(s, ranks.first, hint.first)
		f.found = append(f.found, span{first, m.column.belowRank(s, ranks.end, first+hint.len())})
	}
}

// entries finds the set's values in a segment. The spans are tidy, and last until the next leaf.
func (m *match) entries(w *worker, s *segment) []span {
	switch {
	case s.entries == 0:
		return nil
	case m.column.complete(s):
		return m.ranks
	case s.shared() && m.symbols != nil && len(m.ranks)*manySearches > s.entries:
		return m.walkEntries(w, s)
	}
	w.finder = finder{m.hints, w.finder.found[:0]}
	m.search(&w.finder, s)
	return tidy(w.finder.found)
}

// walkEntries looks up every entry, and notes without a branch where a run of wanted ones starts or ends.
func (m *match) walkEntries(w *worker, s *segment) []span {
	edges, n, inside := resize(&w.codes, s.entries+2), 0, 0
	for entry, symbol := range s.symbols {
		wanted := int(m.symbols[symbol/64] >> (symbol % 64) & 1)
		edges[n] = uint32(entry)
		n, inside = n+(wanted^inside), wanted
	}
	edges[n] = uint32(s.entries)
	spans := resize(&w.spans, (n+1)/2)
	for i := range spans {
		spans[i] = span{int(edges[2*i]), int(edges[2*i+1])}
	}
	return spans
}

func (m *match) segment(w *worker) *segment {
	m.lookAhead(w)
	return &m.column.segments[w.block.number]
}

func (m *match) eval(w *worker, dst *bitmap) part {
	if m.way.routes != nil {
		m.lookAlong(w)
		return w.rowsAlong(m.column, &m.way, dst)
	}
	s := m.segment(w)
	entries := m.entries(w, s)
	switch {
	case len(entries) == 0:
		return part{}
	case m.weighted:
		return w.weightedRows(s, entries, s.weights.test(m.weight), dst)
	}
	return w.rowsOf(s, entries, m.column.tag.Multi, dst)
}

func (m *match) keep(w *worker, rows []uint16, want bool) []uint16 {
	if m.column.tag.Multi || m.cost <= bitmapCost+missCost || float64(len(rows))*m.probe > m.cost || !m.column.segments[w.block.number].codes.present() {
		return keepByEval(w, m, rows, want)
	}
	s := m.segment(w)
	var entries []span
	if !s.shared() && m.searches(s) <= manySearches {
		entries = m.entries(w, s)
	}
	kept, unwanted := 0, oneIf(!want)
	for i, code := range w.codesOf(s, rows) {
		rows[kept] = rows[i]
		kept += oneIf(m.passes(s, entries, int(code))) ^ unwanted
	}
	return rows[:kept]
}

func (m *match) passes(s *segment, entries []span, code int) bool {
	switch {
	case code == s.missingCode():
		return false
	case s.shared() && m.symbols != nil:
		return m.symbols[code/64]>>(code%64)&1 != 0
	case s.shared():
		return holds(m.ranks, int(m.column.symbols.ranks[code]))
	case m.searches(s) <= manySearches:
		return holds(entries, code)
	}
	return m.set.Contains(s.values.value(code))
}
