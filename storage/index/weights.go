package index

import (
	"math"
	"slices"

	"lasso/query"
)

// weights holds a segment's weights in item order. Each has a grade of one byte, which settles a
// comparison unless the segment has more weights than grades and a bound falls inside this one.
type weights struct {
	floors []uint64 // each grade's least weight, as an unsigned key
	grades []uint8  // padded, for the kernel
	exact  []uint64 // each item's weight, if grades do not tell
}

const (
	maxGrades    = 256
	gradePadding = 64
)

func (w *weights) at(item int) float64 {
	if len(w.exact) > 0 {
		return query.KeyNumber(signed(w.exact[item]))
	}
	return query.KeyNumber(signed(w.floors[w.grades[item]]))
}

// weightTest is a range of weights in terms of one segment's grades.
type weightTest struct {
	*weights
	lo, hi      uint64
	first, last int // the grades that may pass
}

func (w *weights) test(r query.Range) weightTest {
	t := weightTest{weights: w, lo: unsigned(r.Lo.Key), hi: unsigned(r.Hi.Key)}
	t.first, t.last = lastAtMost(w.floors, t.lo), lastAtMost(w.floors, t.hi)
	if len(w.exact) == 0 {
		t.first += oneIf(w.floors[t.first] < t.lo)
		t.last -= oneIf(w.floors[t.last] > t.hi)
	}
	return t
}

func (t *weightTest) passesNone() bool { return t.first > t.last }

// choose returns a bit for each of the items, set if its weight passes, and two spare words.
func (t *weightTest) choose(w *worker, items span) []uint64 {
	words := ceilDiv(items.len(), 64)
	chosen, grades := resize(&w.chosen, words+2)[:words], t.grades[items.first:][:words*64]
	kernels.bytesWithin(chosen, grades, uint8(t.first), uint8(t.last))
	trimBits(chosen, items.len())
	if len(t.exact) > 0 {
		if t.lo > unsigned(query.AnyWeight.Lo.Key) {
			t.settle(w, chosen, items, t.first)
		}
		if t.hi < unsigned(query.AnyWeight.Hi.Key) {
			t.settle(w, chosen, items, t.last)
		}
	}
	return w.chosen
}

// settle compares the exact weights of one grade. It lists them first, so that their loads overlap.
func (t *weightTest) settle(w *worker, chosen []uint64, items span, grade int) {
	doubtful, exact := resize(&w.doubtful, len(chosen)), t.exact[items.first:items.end]
	kernels.bytesWithin(doubtful, t.grades[items.first:], uint8(grade), uint8(grade))
	trimBits(doubtful, items.len())
	listed := w.codes[:0]
	eachBit(doubtful, func(item int) { listed = append(listed, uint32(item)) })
	lo, width := t.lo, t.hi-t.lo
	for _, item := range listed {
		chosen[item/64] &^= uint64(oneIf(exact[item]-lo > width)) << (item % 64)
	}
	w.codes = listed
}

// trimBits clears the last word's bits from the n-th of all on.
func trimBits(words []uint64, n int) {
	if n%64 != 0 {
		words[len(words)-1] &= 1<<(n%64) - 1
	}
}

// fill reuses the memory for the weights of the items, taken in the given order.
func (w *weights) fill(values []float64, order []uint32, scratch *[]uint8) {
	grades := zeroed(&w.grades, len(order)+gradePadding)
	if w.exact = w.exact[:0]; w.gradeExactly(grades, values, order, resize(scratch, len(values))) {
		return
	}
	exact := resize(&w.exact, len(order))
	for i, item := range order {
		exact[i] = weightKey(values[item])
	}
	// The grades are quantiles of a sample.
	const perGrade = 8
	sample := make([]uint64, maxGrades*perGrade)
	for i := range sample {
		sample[i] = exact[i*len(exact)/len(sample)]
	}
	slices.Sort(sample)
	w.floors = append(w.floors[:0], 0)
	for i := perGrade; i < len(sample); i += perGrade {
		w.floors = append(w.floors, sample[i])
	}
	w.floors = slices.Compact(w.floors)
	var buffer [searchBatch]int
	for batch := range slices.Chunk(exact, searchBatch) {
		for i, grade := range lastAtMostEach(w.floors, batch, &buffer) {
			grades[i] = uint8(grade)
		}
		grades = grades[len(batch):]
	}
}

func weightKey(weight float64) uint64 { return unsigned(query.NumberKey(weight)) }

// gradeExactly gives each distinct weight a grade of its own, if there are enough.
func (w *weights) gradeExactly(grades []uint8, values []float64, order []uint32, numbered []uint8) bool {
	const slotBits = 13
	var slots [1 << slotBits]uint16 // 1 + a place in seen
	seen := make([]float64, 0, maxGrades)
	for i, weight := range values {
		slot := math.Float64bits(weight) * goldenRatio >> (64 - slotBits)
		for slots[slot] != 0 && seen[slots[slot]-1] != weight {
			slot = (slot + 1) % uint64(len(slots))
		}
		if slots[slot] == 0 {
			if len(seen) == maxGrades {
				return false
			}
			seen = append(seen, weight)
			slots[slot] = uint16(len(seen))
		}
		numbered[i] = uint8(slots[slot] - 1)
	}
	w.floors = w.floors[:0]
	for _, weight := range seen {
		w.floors = append(w.floors, weightKey(weight))
	}
	slices.Sort(w.floors)
	w.floors = slices.Compact(w.floors) // The two zeros have one key.
	var inOrder [maxGrades]uint8
	for i, weight := range seen {
		inOrder[i] = uint8(lastAtMost(w.floors, weightKey(weight)))
	}
	for i, item := range order {
		grades[i] = inOrder[numbered[item]]
	}
	return true
}

// goldenRatio spreads numbers over the high bits when they are multiplied by it.
const goldenRatio = 0x9e3779b97f4a7c15
