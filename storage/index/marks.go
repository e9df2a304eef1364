package index

import (
	"context"
	"math/bits"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"lasso/query"
)

// A mark is 16 bits of a value. With a mark for each of a dictionary's values, a few vector
// instructions tell whether a frame may hold a given one, which is what makes long lists quick.
const markBits = 16

// addMarks completes a dictionary of values. Keys that are close enough need none:
// their distances, widened to the size of a mark, serve.
func (d *dictionary) addMarks(scratch *[]uint32) {
	if numbers := &d.numbers; !d.textual() && numbers.deltas.width <= markBits {
		deltas := resize(scratch, numbers.length)
		for i := range deltas {
			deltas[i] = uint32(numbers.deltas.at(i))
		}
		pack(&numbers.deltas, deltas, 1<<markBits-1)
		return
	}
	for i := range resize(&d.marks, d.len()) {
		d.marks[i] = hashedMark(d.value(i))
	}
}

func hashedMark(v query.Value) uint16 {
	if v.Text != "" {
		return uint16(xxhash.Sum64String(v.Text))
	}
	return uint16(uint64(v.Key) * goldenRatio >> (64 - markBits))
}

// frameMarks may reach past the last value, though not past the file's padding. Each mark lacks the bias.
func (d *dictionary) frameMarks(frame int) (marks *[frameLength]uint16, bias uint16) {
	if len(d.marks) > 0 {
		return (*[frameLength]uint16)(unsafe.Pointer(&d.marks[frame*frameLength])), 0
	}
	return (*[frameLength]uint16)(d.numbers.deltas.reader().address(frame * frameLength)), uint16(d.numbers.bases[frame])
}

// wanted is a set of values, prepared for searching.
type wanted struct {
	query.ValueSet
	ctx context.Context // A search is cut short once it has ended.
	// A long list has its values' marks of both kinds, and their keys side by side.
	hashed, low []uint16
	keys        []int64
}

// longList is the fewest values that are looked up by their marks.
const longList = 64

func prepare(ctx context.Context, set query.ValueSet) wanted {
	w := wanted{ValueSet: set, ctx: ctx}
	if n := len(set.Values); n >= longList {
		w.hashed, w.low, w.keys = make([]uint16, n), make([]uint16, n), make([]int64, n)
		for i, value := range set.Values {
			w.hashed[i], w.low[i], w.keys[i] = hashedMark(value), uint16(value.Key), value.Key
		}
	}
	return w
}

// suits reports whether a pass over every frame beats a search for each value.
func (w *wanted) suits(d *dictionary) bool {
	frames := ceilDiv(d.len(), frameLength)
	return len(w.keys) > 0 && frames/4 < len(w.keys) && len(w.keys) < 4*d.len()
}

// findByMarks deals the values out to the frames that would hold them, and checks the marks that match.
func (f *finder) findByMarks(d *dictionary, w *wanted) {
	marks, n, next := w.low, d.len(), 0
	if len(d.marks) > 0 {
		marks = w.hashed
	}
	for first := 0; first < n && next < len(marks); first += frameLength {
		end := w.below(d, first+frameLength, next)
		if end == next {
			continue
		}
		frame, bias := d.frameMarks(first / frameLength)
		matches := kernels.matchMarks(frame, bias, marks[next:end]) & (1<<min(frameLength, n-first) - 1)
		exact := len(d.marks) == 0 && w.near(span{next, end}, signed(d.numbers.bases[first/frameLength]))
		for ; matches != 0; matches &= matches - 1 {
			place := first + bits.TrailingZeros64(matches)
			if exact || w.has(span{next, end}, marks, frame[place-first]+bias, d.value(place)) {
				f.found = extend(f.found, span{place, place + 1})
			}
		}
		next = end
	}
}

// below counts the values below the dictionary's at a frame's first place. So many are known to be.
func (w *wanted) below(d *dictionary, place, known int) int {
	switch {
	case place >= d.len():
		return len(w.keys)
	case d.textual():
		if later := place + 8*frameLength; later < d.len() {
			prefetch(unsafe.Pointer(&d.text[d.numbers.bases[later/frameLength]]), 1)
			prefetch(d.numbers.deltas.reader().address(later), 1)
		}
		head, rest := d.textAt(place), w.Values[known:]
		return known + gallop(len(rest), len(w.keys)*frameLength/d.len(), func(i int) bool { return rest[i].Text < head })
	}
	head, keys := signed(d.numbers.bases[place/frameLength]), w.keys
	for known < len(keys) && keys[known] < head {
		known++
	}
	return known
}

// near reports whether the keys are so little above a frame's base that their marks tell them apart.
func (w *wanted) near(among span, base int64) bool {
	return w.keys[among.first] >= base && uint64(w.keys[among.end-1]-base) < 1<<markBits
}

func (w *wanted) has(among span, marks []uint16, mark uint16, v query.Value) bool {
	for i := among.first; i < among.end; i++ {
		if marks[i] == mark && w.Values[i] == v {
			return true
		}
	}
	return false
}
