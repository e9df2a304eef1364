package index

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// keyed is a sort key with the place that it came from.
type keyed struct {
	key   uint64
	place uint32
}

// sorter orders keys and texts, and keeps its memory from one call to the next.
type sorter struct {
	list, spare []keyed
}

// start returns a list of n for the caller to fill.
func (s *sorter) start(n int) []keyed { return resize(&s.list, n) }

// sort orders the list by key, and keeps the order of equal keys.
func (s *sorter) sort() []keyed {
	if sorted := radixSort(s.list, resize(&s.spare, len(s.list))); len(sorted) > 0 && &sorted[0] != &s.list[0] {
		s.list, s.spare = s.spare, s.list
	}
	return s.list
}

// radixSort returns whichever of the two lists ends up with the result.
func radixSort(list, spare []keyed) []keyed {
	const maxDigitBits = 11
	least, greatest := ^uint64(0), uint64(0)
	for _, item := range list {
		least, greatest = min(least, item.key), max(greatest, item.key)
	}
	if least >= greatest {
		return list
	}
	if len(list) <= 32 {
		slices.SortStableFunc(list, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
		return list
	}
	width := bits.Len64(greatest - least)
	digitBits := ceilDiv(width, ceilDiv(width, maxDigitBits))
	mask := uint64(1)<<digitBits - 1
	for shift := 0; shift < width; shift += digitBits {
		var next [1 << maxDigitBits]uint32
		for _, item := range list {
			next[(item.key-least)>>(shift&63)&mask%uint64(len(next))]++
		}
		total := uint32(0)
		for digit, count := range next[:mask+1] {
			next[digit], total = total, total+count
		}
		for _, item := range list {
			slot := &next[(item.key-least)>>(shift&63)&mask%uint64(len(next))]
			spare[*slot] = item
			*slot++
		}
		list, spare = spare, list
	}
	return list
}

// sortTexts orders the texts' places. Each key is then the number of distinct texts below its own.
func (s *sorter) sortTexts(texts []string) []keyed {
	list := s.start(len(texts))
	for i := range list {
		list[i].place = uint32(i)
	}
	sortByText(list, resize(&s.spare, len(list)), texts, 2)
	rank := uint64(0)
	for i := range list {
		if i > 0 && texts[list[i].place] != texts[list[i-1].place] {
			rank++
		}
		list[i].key = rank
	}
	return list
}

// sortByText orders by the eight bytes after the common prefix, and then each run of ties likewise,
// for so many rounds. The rest is left to comparisons.
func sortByText(list, spare []keyed, texts []string, rounds int) {
	const worthRadix = 256
	if len(list) < worthRadix || rounds == 0 {
		slices.SortFunc(list, func(a, b keyed) int { return strings.Compare(texts[a.place], texts[b.place]) })
		return
	}
	common := texts[list[0].place]
	for _, item := range list {
		common = commonPrefix(common, texts[item.place])
	}
	for i, item := range list {
		list[i].key = leadingBytes(texts[item.place][len(common):])
	}
	copy(list, radixSort(list, spare[:len(list)]))
	for len(list) > 0 {
		ties := runLength(list)
		if ties > 1 {
			sortByText(list[:ties], spare, texts, rounds-1)
		}
		list = list[ties:]
	}
}

func commonPrefix(a, b string) string {
	if strings.HasPrefix(b, a) {
		return a
	}
	n := 0
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// leadingBytes is a number that never falls as texts rise.
func leadingBytes(text string) uint64 {
	var head [8]byte
	if len(text) >= len(head) {
		return binary.BigEndian.Uint64([]byte(text[:8]))
	}
	copy(head[:], text)
	return binary.BigEndian.Uint64(head[:])
}

// runLength counts the items that have the first one's key.
func runLength(list []keyed) int {
	n := 1
	for n < len(list) && list[n].key == list[0].key {
		n++
	}
	return n
}
