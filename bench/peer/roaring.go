package peer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"lasso/bench/measure"
	"lasso/bench/workload"
	"lasso/query"
	"lasso/storage"
)

// RoaringName is the contender of Roaring.
const RoaringName = "Roaring"

// rangeTag is range-encoded as well, so that any run of its values takes two bitmaps.
const rangeTag = "birth_year"

// Roaring counts in this process, on one bitmap for each value of bitmapTags. Its shards keep the
// intermediate bitmaps in cache and every core busy.
type Roaring struct {
	shards []*shard
	values map[string][]query.Value // of each tag, ascending
}

type shard struct {
	everyone *roaring.Bitmap
	having   map[string]map[query.Value]*roaring.Bitmap
	upTo     map[query.Value]*roaring.Bitmap // rangeTag
}

// BuildRoaring indexes profiles, for the given number of them.
func BuildRoaring(profiles int, rows storage.Stream) (*Roaring, error) {
	index := &Roaring{values: map[string][]query.Value{}}
	shardRows := uint64(min(1<<shardBits, profiles/(4*cores)))
	err := rows(func(batch *storage.Batch) error {
		if len(index.shards) == 0 || index.shards[len(index.shards)-1].everyone.GetCardinality() >= shardRows {
			index.shards = append(index.shards, &shard{everyone: roaring.New(), having: map[string]map[query.Value]*roaring.Bitmap{}})
		}
		index.shards[len(index.shards)-1].add(batch)
		return nil
	})
	for _, tag := range bitmapTags {
		var values []query.Value
		for _, shard := range index.shards {
			values = slices.AppendSeq(values, maps.Keys(shard.having[tag]))
		}
		slices.SortFunc(values, query.Value.Compare)
		index.values[tag] = slices.Compact(values)
	}
	index.eachShard(func(s *shard) { s.finish(index.values) })
	return index, err
}

func (s *shard) add(batch *storage.Batch) {
	first := s.everyone.GetCardinality()
	s.everyone.AddRange(first, first+uint64(batch.Len()))
	for _, tag := range bitmapTags {
		if s.having[tag] == nil {
			s.having[tag] = map[query.Value]*roaring.Bitmap{}
		}
		for value, ordinals := range postings(batch.Columns[tag], uint32(first)) {
			if s.having[tag][value] == nil {
				s.having[tag][value] = roaring.New()
			}
			s.having[tag][value].AddMany(ordinals)
		}
	}
}

// postings lists each value's ordinals. It takes texts that do not repeat and keys that lie close together.
func postings(column *storage.Column, first uint32) map[query.Value][]uint32 {
	slots, lowest := len(column.Texts), int64(0)
	if len(column.Keys) > 0 {
		lowest = slices.Min(column.Keys)
		slots = int(slices.Max(column.Keys)-lowest) + 1
	}
	lists, examples := make([][]uint32, slots), make([]int, slots)
	for row := range column.Ends {
		for i, end := column.Span(row); i < end; i++ {
			var slot int64
			if len(column.Keys) > 0 {
				slot = column.Keys[i] - lowest
			} else {
				slot = int64(column.Codes[i])
			}
			lists[slot], examples[slot] = append(lists[slot], first+uint32(row)), i
		}
	}
	byValue := map[query.Value][]uint32{}
	for slot, list := range lists {
		if len(list) > 0 {
			byValue[column.Item(examples[slot]).Value] = list
		}
	}
	return byValue
}

func (s *shard) finish(values map[string][]query.Value) {
	for tag, having := range s.having {
		for _, value := range values[tag] {
			bitmap := cmp.Or(having[value], roaring.New())
			bitmap.RunOptimize()
			having[value] = bitmap.Clone() // A clone lies together in memory, with no spare capacity.
		}
	}
	s.upTo = map[query.Value]*roaring.Bitmap{}
	below := roaring.New()
	for _, value := range values[rangeTag] {
		below = roaring.Or(below, s.having[rangeTag][value])
		s.upTo[value] = below
	}
}

// Bytes is the bitmaps' size in memory.
func (r *Roaring) Bytes() (size int64) {
	for _, shard := range r.shards {
		for _, bitmaps := range append(slices.Collect(maps.Values(shard.having)), shard.upTo) {
			for _, bitmap := range bitmaps {
				size += int64(bitmap.GetSizeInBytes())
			}
		}
	}
	return size
}

func (r *Roaring) eachShard(work func(*shard)) {
	var workers sync.WaitGroup
	var taken atomic.Int64
	drain := func() {
		for next := taken.Add(1); next <= int64(len(r.shards)); next = taken.Add(1) {
			work(r.shards[next-1])
		}
	}
	for range min(cores, len(r.shards)) - 1 {
		workers.Go(drain)
	}
	drain()
	workers.Wait()
}

// warm leaves the heap as a long-running process has it, with its spare pages mapped, and with the next
// collection as far off as can be.
func (r *Roaring) warm() error {
	const container = 8 << 10
	runtime.GC()
	for range r.Bytes() / container {
		runtime.KeepAlive(bytes.Repeat([]byte{1}, container))
	}
	runtime.GC()
	return nil
}

// Contender answers counts, intersecting either the smallest operands first or the largest: the
// one does least work, the other keeps to the fast dense form for longest.
func (r *Roaring) Contender() measure.Contender {
	return measure.Contender{Name: RoaringName, Warm: r.warm, Prepare: func(question workload.Question) (calls []measure.Call) {
		if question.Kind != workload.Count || !onBitmaps(question.Where) {
			return nil
		}
		for _, largestFirst := range []bool{false, true} {
			calls = append(calls, func(ctx context.Context) ([]byte, error) {
				plan := planner{r, largestFirst}.plan(question.Where)
				var total atomic.Uint64
				r.eachShard(func(s *shard) { total.Add(plan.count(s)) })
				return fmt.Appendln(nil, total.Load()), ctx.Err()
			})
		}
		return calls
	}}
}
