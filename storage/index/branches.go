package index

import (
	"cmp"
	"slices"
	"strings"
)

// branch is the entries of a multi tag that start with one name and a slash, such as auto/ev and
// auto/suv. `under` asks for whole branches, so one that is slow to collect has a bitmap of its own.
type branch struct {
	first, end uint32
	bitmap     int32
}

// worthBranch is the least cost of collecting a branch, in heavy values, for which it is stored.
const worthBranch = 3

func (e *encoder) encodeBranches() {
	s, heavy := &e.segment, e.heavy(true)
	for first := 0; first < len(e.texts); {
		root := e.texts[first][:strings.IndexByte(e.texts[first], '/')+1]
		end, cost := first+1, min(heavy, len(e.rowsOf(span{first, first + 1})))
		for ; root != "" && end < len(e.texts) && strings.HasPrefix(e.texts[end], root); end++ {
			cost += min(heavy, len(e.rowsOf(span{end, end + 1})))
		}
		if cost >= worthBranch*heavy && end-first < s.entries {
			clear(e.own[:])
			kernels.setRows(&e.own, e.rowsOf(span{first, end}))
			s.branches = append(s.branches, branch{uint32(first), uint32(end), e.store(&e.own, rangeKeys+uint64(len(s.branches)), false)})
		}
		first = end
	}
}

// branchesIn returns the stored branches that lie wholly among the entries.
func (s *segment) branchesIn(entries span) []branch {
	first, _ := slices.BinarySearchFunc(s.branches, uint32(entries.first), func(b branch, entry uint32) int { return cmp.Compare(b.first, entry) })
	end := first
	for end < len(s.branches) && int(s.branches[end].end) <= entries.end {
		end++
	}
	return s.branches[first:end]
}

// addBranches adds the entries up to the end of the last stored branch among them, and returns the rest.
func (u *union) addBranches(entries span) span {
	for _, b := range u.segment.branchesIn(entries) {
		u.addPieces(span{entries.first, int(b.first)})
		u.operands, entries.first = append(u.operands, operand{bits: u.segment.bitmapAt(b.bitmap)}), int(b.end)
	}
	return entries
}
