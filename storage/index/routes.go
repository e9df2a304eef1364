package index

import (
	"context"
	"slices"
)

// route says where a segment keeps some rows: in a bitmap, a run of postings, or both. See also routeToWindow.
type route struct {
	bitmap     int32  // or noBitmap, or allRows
	first, end uint32 // among the postings
}

var noRoute = route{bitmap: noBitmap}

func (r route) cost() float64 {
	return float64(oneIf(r.bitmap >= 0))*bitmapCost + float64(r.end-r.first)*postingCost + missCost
}

// routeTo leads to the rows of an entry, which is in bins[at]. It does not serve a segment with windows.
func (s *segment) routeTo(entry, at int) route {
	in := &s.bins[at]
	if in.bitmap != noBitmap {
		return route{bitmap: in.bitmap}
	}
	return route{noBitmap, uint32(s.postingOf(entry, in)), uint32(s.postingOf(entry+1, in))}
}

// routeBelow leads to the rows of a plain tag's entries below one in bins[at]: those below the nearer edge
// of the bin, and the postings in between, which are to be added or taken away.
func (s *segment) routeBelow(entry, at int) route {
	if s.half > 0 {
		return s.routeToWindow(entry)
	}
	edge := &s.bins[at]
	posting := uint32(s.postingOf(entry, edge))
	if s.present() == noBitmap { // There are only a few postings.
		return route{noBitmap, 0, posting}
	}
	if posting > edge.posting && s.bins[at+1].posting-posting < posting-edge.posting {
		edge = &s.bins[at+1]
	}
	return route{edge.before, min(posting, edge.posting), max(posting, edge.posting)}
}

// routeTable has the routes of a tag with few values, worked out when the index is opened. One value's
// routes through all of the blocks lie together, so a scan finds its rows without a search or a cache miss.
type routeTable struct {
	blocks    int
	to, below []route // by rank and then by block; below has one more rank, or is nil for a multi tag
	windowed  bool    // some segment has windows, so only below may be followed
}

const (
	// A table needs so many items for each route, which keeps it far smaller than the tag.
	itemsPerRoute = 64
	// Past maxRoutes it is quicker to walk the bins than to follow a route to each value.
	maxRoutes = 64
)

func (c *column) addRoutes(ctx context.Context) error {
	ranks, blocks := len(c.symbols.symbols), len(c.segments)
	if c.local || ranks == 0 || uint64(ranks*blocks*itemsPerRoute) > c.symbols.before[ranks] {
		return nil
	}
	c.routes = routeTable{blocks: blocks, to: make([]route, ranks*blocks)}
	c.routes.windowed = slices.ContainsFunc(c.segments, func(s segment) bool { return s.half > 0 })
	if !c.tag.Multi {
		c.routes.below = make([]route, (ranks+1)*blocks)
	}
	_, err := sum(ctx, span{0, blocks}, 0, func(_ *worker, block int) { c.routeBlock(block) })
	return err
}

func (c *column) routeBlock(block int) {
	s, t, entry, at := &c.segments[block], &c.routes, 0, 0
	for rank := range len(c.symbols.symbols) + 1 {
		to, below := noRoute, noRoute
		if t.below != nil && s.entries > 0 {
			below = s.routeBelow(entry, at)
		}
		if entry < s.entries && s.symbols[entry] == c.symbols.symbols[rank] {
			to, entry = s.routeTo(entry, at), entry+1
			at += oneIf(entry == int(s.bins[at+1].entry))
		}
		if i := rank*t.blocks + block; i < len(t.to) {
			t.to[i] = to
		}
		if t.below != nil {
			t.below[rank*t.blocks+block] = below
		}
	}
}

// itinerary is the routes to a leaf's rows, each through all of the blocks.
type itinerary struct {
	routes [][]route
	ends   int     // so many of the first are the ends of ranges, in pairs; the others lead to values
	cost   float64 // of one block
}

// plan takes the cheaper way to each run of ranks, judging by one block; either way must be right in
// every block. The itinerary has no routes if the table is of no use.
func (t *routeTable) plan(ranks []span, sample int) (way itinerary) {
	if t.blocks == 0 {
		return itinerary{}
	}
	through := func(table []route, rank int) []route { return table[rank*t.blocks:][:t.blocks] }
	for _, next := range ranks {
		byValues := 0.0
		for rank := next.first; rank < next.end; rank++ {
			byValues += through(t.to, rank)[sample].cost()
		}
		if t.below != nil {
			first, end := through(t.below, next.first), through(t.below, next.end)
			if byEnds := first[sample].cost() + end[sample].cost(); t.windowed || next.len() > 1 && byEnds < byValues {
				way = itinerary{slices.Insert(way.routes, way.ends, first, end), way.ends + 2, way.cost + byEnds}
				continue
			}
		}
		if len(way.routes)+next.len() > maxRoutes {
			return itinerary{}
		}
		for rank := next.first; rank < next.end; rank++ {
			way.routes = append(way.routes, through(t.to, rank))
		}
		way.cost += byValues
	}
	return way
}
