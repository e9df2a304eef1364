package index

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"lasso/storage"
)

// Distribution implements storage.Engine.
func (e *engine) Distribution(ctx context.Context, request storage.DistributionRequest) (storage.Distribution, error) {
	return answer(ctx, e, func(p *planner) (none storage.Distribution, err error) {
		audience, err := p.compile(request.Where)
		if err != nil {
			return none, err
		}
		baseline, err := p.compile(request.Baseline)
		if err != nil {
			return none, err
		}
		c := e.index.columns[request.Tag]
		if c == nil {
			c = emptyColumn(e.index)
		}
		switch {
		case len(request.Buckets) > 0:
			return p.bucketDistribution(c, audience, baseline, request.Buckets)
		case c.local:
			return p.mergedDistribution(c, audience, baseline, &request)
		}
		return p.symbolDistribution(c, audience, baseline, &request)
	})
}

// A tally has an audience's size, how many of it have the tag, and then a count for each group of values.
const (
	tallyAudience = iota
	tallyFilled
	tallyCounts
)

// counter counts the rows that have each of some groups of a tag's values.
type counter interface {
	width() int
	// stored fills in everyone's counts, if the tag's totals tell.
	stored(counts []uint32) bool
	add(w *worker, rows *selection, counts []uint32)
}

// tally counts everyone from totals, less the superseded rows, and any other audience block by block.
func (p *planner) tally(c *column, audience term, by counter) ([]uint32, error) {
	if audience.node != nil || audience.negated {
		return p.tallyBlocks(c, p.confine(audience), by)
	}
	all := make([]uint32, tallyCounts+by.width())
	all[tallyAudience], all[tallyFilled] = uint32(p.index.rows), uint32(c.filled)
	if !by.stored(all[tallyCounts:]) {
		return p.tallyBlocks(c, p.confine(audience), by)
	}
	if p.superseded == nil {
		return all, nil
	}
	gone, err := p.tallyBlocks(c, newGroup([]term{{node: p.superseded.node()}}), by)
	for i := range all {
		all[i] -= gone[i]
	}
	return all, err
}

func (p *planner) tallyBlocks(c *column, audience *group, by counter) ([]uint32, error) {
	return p.index.scan(p.ctx, p.index.allBlocks(), tallyCounts+by.width(), func(w *worker) {
		rows := audience.selection(w)
		w.counts[tallyAudience] += uint32(rows.count)
		if rows.count > 0 && c.segments[w.block.number].filled > 0 {
			w.counts[tallyFilled] += uint32(rows.countFilled(w, c))
			by.add(w, &rows, w.counts[tallyCounts:])
		}
	})
}

// tallyBoth returns the counts of the audience and the baseline, and an answer that lacks only rows.
func (p *planner) tallyBoth(c *column, audience, baseline term, by counter) (d storage.Distribution, inAudience, inBaseline []uint32, err error) {
	if inAudience, err = p.tally(c, audience, by); err != nil {
		return d, nil, nil, err
	}
	if inBaseline = inAudience; baseline != audience {
		if inBaseline, err = p.tally(c, baseline, by); err != nil {
			return d, nil, nil, err
		}
	}
	d.Audience, d.Baseline = int64(inAudience[tallyAudience]), int64(inBaseline[tallyAudience])
	d.Missing = d.Audience - int64(inAudience[tallyFilled])
	return d, inAudience[tallyCounts:], inBaseline[tallyCounts:], nil
}

// bySymbol counts each value of a tag whose segments all have symbols.
type bySymbol struct{ *column }

func (c bySymbol) width() int { return len(c.symbols.ranks) }

func (c bySymbol) stored(counts []uint32) bool {
	for rank, symbol := range c.symbols.symbols {
		counts[symbol] = uint32(c.symbols.before[rank+1] - c.symbols.before[rank])
	}
	return true
}

func (c bySymbol) add(w *worker, rows *selection, counts []uint32) {
	s := &c.segments[w.block.number]
	if !rows.quickerByCodes(s) {
		rows.countEntries(w, s, span{0, s.entries}, func(entry, count int) { counts[s.symbols[entry]] += uint32(count) })
		return
	}
	for _, symbol := range rows.codes(w, s) {
		counts[symbol]++
	}
}

func (p *planner) symbolDistribution(c *column, audience, baseline term, request *storage.DistributionRequest) (storage.Distribution, error) {
	d, inAudience, inBaseline, err := p.tallyBoth(c, audience, baseline, bySymbol{c})
	if err != nil {
		return d, err
	}
	top := leaders{limit: request.Limit}
	for _, ranks := range c.ranksOf(&request.Values) {
		for rank := ranks.first; rank < ranks.end; rank++ {
			if symbol := c.symbols.symbols[rank]; top.admits(inAudience[symbol]) {
				top.add(storage.DistributionRow{Value: c.symbols.values.value(rank), Audience: int64(inAudience[symbol]), Baseline: int64(inBaseline[symbol])})
			}
		}
	}
	d.Distinct, d.Rows = top.distinct, top.result()
	return d, nil
}

// leaders keeps the rows with the highest counts, of values that come in ascending order.
type leaders struct {
	limit    int
	rows     []storage.DistributionRow
	floor    uint32 // a later value needs a higher count than this
	distinct int64
}

// admits notes a value, and reports whether it is worth adding.
func (l *leaders) admits(count uint32) bool {
	l.distinct += int64(oneIf(count > 0))
	return count > l.floor && l.limit > 0
}

func (l *leaders) add(row storage.DistributionRow) {
	if l.rows = append(l.rows, row); len(l.rows)/2 > l.limit {
		l.trim()
		l.floor = uint32(l.rows[l.limit-1].Audience)
	}
}

func (l *leaders) trim() {
	slices.SortFunc(l.rows, func(a, b storage.DistributionRow) int {
		if a.Audience != b.Audience {
			return cmp.Compare(b.Audience, a.Audience)
		}
		return a.Value.Compare(b.Value)
	})
	l.rows = l.rows[:min(len(l.rows), max(0, l.limit))]
}

// result returns rows that no longer point into the file.
func (l *leaders) result() []storage.DistributionRow {
	l.trim()
	for i := range l.rows {
		l.rows[i].Value.Text = strings.Clone(l.rows[i].Value.Text)
	}
	return l.rows
}
