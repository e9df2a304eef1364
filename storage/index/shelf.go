package index

import (
	"cmp"
	"slices"
)

// shelf holds the bins and bitmaps of one tag's segments in consecutive blocks. A value's bitmaps lie
// one after another, since memory yields such a run about twice as fast as scattered ones.
type shelf struct {
	ends     []shelfPlace // where each block's bins and branches end
	bins     []bin
	branches []branch
	bitmaps  []uint64
}

type shelfPlace struct{ bin, branch uint32 }

const (
	shelfBlocks = 32
	// shelfMemory is shared out among the tags. A shelf that has used up its share is written early.
	shelfMemory = 128 << 20
	// maxShelfShare holds however few the tags are, since a shelf is copied twice as it is written.
	maxShelfShare = 16 << 20
)

// storedBitmap says where a bitmap's words are. Those with one key are read by the same queries.
type storedBitmap struct {
	key   uint64
	words span
}

// shelfBuilder fills a shelf block by block, and puts it in order at the end.
type shelfBuilder struct {
	shelf
	stored []storedBitmap
}

// add takes the next block's segment, which is empty if nobody there has the tag, and points it into the shelf.
func (b *shelfBuilder) add(s *segment, stored []storedBitmap) {
	base := len(b.bitmaps)
	for _, next := range stored {
		b.stored = append(b.stored, storedBitmap{next.key, span{base + next.words.first, base + next.words.end}})
	}
	moveBitmaps(s.bins, s.branches, func(place int32) int32 { return place + int32(base) })
	b.bins, b.branches, b.bitmaps = append(b.bins, s.bins...), append(b.branches, s.branches...), append(b.bitmaps, s.bitmaps...)
	b.ends = append(b.ends, shelfPlace{uint32(len(b.bins)), uint32(len(b.branches))})
}

func (b *shelfBuilder) full(tags int) bool {
	return len(b.ends) == shelfBlocks || 8*len(b.bitmaps) >= min(maxShelfShare, shelfMemory/tags)
}

// take empties the builder into a shelf that lasts until the next add, or the next use of scratch.
func (b *shelfBuilder) take(scratch *[]uint64) *shelf {
	slices.SortStableFunc(b.stored, func(x, y storedBitmap) int { return cmp.Compare(x.key, y.key) })
	ordered, moved := resize(scratch, len(b.bitmaps))[:0], make(map[int32]int32, len(b.stored))
	for _, next := range b.stored {
		moved[int32(next.words.first)] = int32(len(ordered))
		ordered = append(ordered, b.bitmaps[next.words.first:next.words.end]...)
	}
	moveBitmaps(b.bins, b.branches, func(place int32) int32 { return moved[place] })
	taken := &shelf{b.ends, b.bins, b.branches, ordered}
	*b = shelfBuilder{shelf{b.ends[:0], b.bins[:0], b.branches[:0], b.bitmaps[:0]}, b.stored[:0]}
	return taken
}

func moveBitmaps(bins []bin, branches []branch, to func(place int32) int32) {
	for i := range branches {
		branches[i].bitmap = to(branches[i].bitmap)
	}
	for i := range bins {
		for _, place := range []*int32{&bins[i].bitmap, &bins[i].before} {
			if *place >= 0 {
				*place = to(*place)
			}
		}
	}
}

// lend gives the first of the segments their bins, branches and bitmaps, and returns the rest.
func (sh *shelf) lend(segments []segment) []segment {
	var first shelfPlace
	for i, end := range sh.ends {
		s := &segments[i]
		s.bins, s.branches, s.bitmaps, first = sh.bins[first.bin:end.bin], sh.branches[first.branch:end.branch], sh.bitmaps, end
	}
	return segments[len(sh.ends):]
}
