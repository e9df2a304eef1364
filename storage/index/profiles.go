package index

import (
	"context"
	"math/bits"
	"slices"

	"lasso/query"
	"lasso/storage"
)

// Profiles implements storage.Engine.
func (e *engine) Profiles(ctx context.Context, ids query.IDs, tags []string) (*storage.Batch, error) {
	return answer(ctx, e, func(*planner) (batch *storage.Batch, err error) {
		lists := e.locate(inOrder(ids))
		batch = &storage.Batch{Columns: make(map[string]*storage.Column, len(tags))}
		if batch.IDs, err = e.index.idsOf(ctx, lists); err != nil {
			return nil, err
		}
		columns := make([]storage.Column, len(tags))
		for i, tag := range tags {
			batch.Columns[tag] = &columns[i]
		}
		_, err = sum(ctx, span{0, len(tags) * oneIf(batch.Len() > 0)}, 0, func(w *worker, i int) {
			columns[i].Ends = make([]uint32, 0, batch.Len())
			r := columnReader{worker: w, column: e.index.columns[tags[i]], out: &columns[i]}
			r.read(e.index, lists)
		})
		return batch, err
	})
}

// locate finds the rows of ascending ids, but not superseded ones.
func (e *engine) locate(ids query.IDs) (lists []blockList) {
	rows := make([]uint16, 0, min(int64(len(ids)), e.index.rows))
	e.index.ids.eachBlock(ids, func(block int, ids query.IDs) {
		found := slices.DeleteFunc(e.index.ids.blocks[block].appendRows(rows, ids), e.superseded.block(block).has)
		if rows = found[len(found):]; len(found) > 0 {
			lists = append(lists, blockList{block, found})
		}
	})
	return lists
}

// columnReader turns a tag's segments back into rows.
type columnReader struct {
	*worker
	column *column
	out    *storage.Column
	places []uint32 // by symbol: 1 + where its text is in out, if there are rows enough to repeat
}

func (r *columnReader) read(x *Index, lists []blockList) {
	if r.column != nil && r.column.tag.Type.Textual() && len(r.column.symbols.ranks) <= 4*cap(r.out.Ends) {
		r.places = make([]uint32, len(r.column.symbols.ranks))
	}
	for _, list := range lists {
		r.block = &x.blocks[list.block]
		if r.column == nil || r.column.segments[list.block].filled == 0 {
			for range list.rows {
				r.endRow()
			}
			continue
		}
		switch s := &r.column.segments[list.block]; {
		case !s.codes.present():
			r.readBins(s, list.rows)
		case r.column.tag.Multi:
			r.readItems(s, list.rows)
		default:
			r.readCodes(s, list.rows)
		}
	}
	detach(r.out.Texts)
}

func (r *columnReader) endRow() {
	r.out.Ends = append(r.out.Ends, uint32(len(r.out.Keys)+len(r.out.Codes)))
}

func (r *columnReader) addValue(s *segment, code uint32) {
	values, place := &s.values, code
	if s.shared() {
		values, place = &r.column.symbols.values, r.column.symbols.ranks[code]
	}
	switch remembered := s.shared() && r.places != nil; {
	case !values.textual():
		r.out.Keys = append(r.out.Keys, signed(values.numbers.at(int(place))))
	case remembered && r.places[code] > 0:
		r.out.Codes = append(r.out.Codes, r.places[code]-1)
	default:
		r.out.Codes, r.out.Texts = append(r.out.Codes, uint32(len(r.out.Texts))), append(r.out.Texts, values.textAt(int(place)))
		if remembered {
			r.places[code] = uint32(len(r.out.Texts))
		}
	}
}

func (r *columnReader) readCodes(s *segment, rows []uint16) {
	for _, code := range r.codesOf(s, rows) {
		if int(code) != s.missingCode() {
			r.addValue(s, code)
		}
		r.endRow()
	}
}

// readItems finds each item's weight by its place among the rows of its entry.
func (r *columnReader) readItems(s *segment, rows []uint16) {
	// For each heavy bin: the words that have been counted, and their bits.
	counted := zeroed(&r.bounds, len(s.bins))
	codes := r.itemCodesOf(s, rows)
	for i, row := range rows {
		for _, code := range codes[:r.spans[i].len()] {
			entry := int(code)
			if s.shared() {
				rank := int(r.column.symbols.ranks[code])
				entry = r.column.belowRank(s, rank, rank*s.entries/len(r.column.symbols.symbols))
			}
			p := s.firstPiece(span{entry, entry + 1})
			r.addValue(s, code)
			r.out.Weights = append(r.out.Weights, s.weights.at(p.items.first+p.placeOf(row, r.block.rows, &counted[s.binOf(entry)])))
		}
		codes = codes[r.spans[i].len():]
		r.endRow()
	}
}

// placeOf counts one entry's rows below a row. For a bitmap it resumes from the last, lower, row:
// counted holds the words that it passed, and their bits.
func (p *piece) placeOf(row uint16, blockRows int, counted *span) int {
	if p.bits == nil {
		return gallop(len(p.rows), int(row)*len(p.rows)/blockRows, func(i int) bool { return p.rows[i] < row })
	}
	count := counted.end
	for _, word := range p.bits[counted.first : row/64] {
		count += bits.OnesCount64(word)
	}
	*counted = span{int(row / 64), count}
	return count + bits.OnesCount64(p.bits[row/64]&(1<<(row%64)-1))
}

// readBins looks for the rows in every entry, for a segment with too few to have codes.
func (r *columnReader) readBins(s *segment, rows []uint16) {
	r.findInBins(s, rows)
	found := r.sorter.sort()
	for _, row := range rows {
		for ; len(found) > 0 && found[0].key == uint64(row); found = found[1:] {
			code, item := r.tallies[found[0].place], r.tallies[found[0].place+1]
			if s.shared() {
				code = s.symbols[code]
			}
			if r.addValue(s, code); r.column.tag.Multi {
				r.out.Weights = append(r.out.Weights, s.weights.at(int(item)))
			}
		}
		r.endRow()
	}
}

// findInBins lists the rows' items for the sorter. Each points to its entry and its number in tallies.
func (r *columnReader) findInBins(s *segment, rows []uint16) {
	defer r.release(r.mark())
	r.sorter.list, r.tallies = r.sorter.list[:0], r.tallies[:0]
	note := func(row uint16, entry, item int) {
		r.sorter.list = append(r.sorter.list, keyed{uint64(row), uint32(len(r.tallies))})
		r.tallies = append(r.tallies, uint32(entry), uint32(item))
	}
	wanted := selection{count: len(rows), rows: rows}
	s.eachPiece(span{0, s.entries}, func(p piece) {
		if p.bits == nil {
			in, entry := wanted.bitmap(r.worker), p.entries.first
			for i, row := range p.rows {
				if in.bit(row) == 1 {
					entry = s.starts.search(uint64(p.items.first+i+1), entry) - 1
					note(row, entry, p.items.first+i)
				}
			}
			return
		}
		var counted span
		for _, row := range rows {
			if item := p.items.first; p.bits.bit(row) == 1 {
				if r.column.tag.Multi {
					item += p.placeOf(row, s.rows, &counted)
				}
				note(row, p.entries.first, item)
			}
		}
	})
}
