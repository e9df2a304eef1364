package workload

import (
	"fmt"
	"math"
	"math/big"

	"lasso/bench/dataset"
	"lasso/query"
)

// Varied covers the tags of dataset.Varied, and its string ids.
func Varied(profiles int) []Case {
	return append([]Case{
		count("arbitrary float weight threshold", func(d Dice) query.Node {
			return weighing(d.texts("affinity", 1, commonInterests), 0.2+0.6*d.Float64())
		}),
		count("wide number range", func(d Dice) query.Node {
			lo := d.Float64() * dataset.MaxSpend / 2
			return within("balance", query.KeyRange(query.NumberKey(lo), query.NumberKey(lo+dataset.MaxSpend/2)))
		}),
		count("wide timestamp range", func(d Dice) query.Node { return within("seen_at", d.period(365)) }),
		count("terms, 10,000 of 50,000 stores", func(d Dice) query.Node { return d.texts("store", 10_000, dataset.Stores) }),
		count("one email", func(d Dice) query.Node { return oneOf("email", query.Value{Text: dataset.Email(d.IntN(profiles))}) }),
		count("email prefix", func(d Dice) query.Node { return prefixed("email", dataset.Email(d.IntN(profiles))[:2]) }),
		distribution("store (50,000 values) of 0.1%", "store", thousandth),
		distribution("store (50,000 values) of 2%", "store", firstAudience),
		distribution("store (50,000 values) of 100%", "store", nearlyAll),
	}, pages(profiles, dataset.TextID)...)
}

func (d Dice) period(days int) query.Range {
	return d.window(dataset.FirstMilli, dataset.Millis, days*query.MillisPerDay)
}

func (d Dice) anyTag(values int) query.Match {
	return d.integers(dataset.TagName(d.IntN(dataset.TagCount)), values, dataset.TagValues)
}

// ManyTags covers dataset.ManyTags.
var ManyTags = []Case{
	count("3 of 500 tags", func(d Dice) query.Node { return query.And{d.anyTag(5), d.anyTag(5), not(d.anyTag(1))} }),
	count("100 leaves over 500 tags", func(d Dice) query.Node {
		pairs := make(query.Or, 50)
		for i := range pairs {
			pairs[i] = query.And{d.anyTag(1), d.anyTag(1)}
		}
		return pairs
	}),
	distribution("one of 500 tags, of 2%", dataset.TagName(0), func(d Dice) query.Node { return d.anyTag(1) }),
}

// The names of the events and the relation.
const (
	View     = "view"
	Purchase = "purchase"
	Relation = "similar"
)

// Joined is a leaf that needs more than a profile's tags.
type Joined struct {
	Name string
	leaf func(Dice) query.Node
}

// InTier narrows the leaf to one tier. Every tier draws the same leaves.
func (j Joined) InTier(tier int64) Case {
	return count(j.Name, func(d Dice) query.Node { return query.And{oneOf("tier", query.Value{Key: tier}), j.leaf(d)} })
}

// Alone counts the leaf by itself.
func (j Joined) Alone() Case { return count(j.Name, j.leaf) }

func (d Dice) category(n int) query.Node { return d.texts("category", n, dataset.Categories) }

func atLeast(n int64) query.Range { return query.KeyRange(n, math.MaxInt64) }

// Joins lists the leaves over events, links and buckets.
func Joins(profiles, targets int) []Joined {
	return []Joined{
		{"event: bought twice in a year", func(d Dice) query.Node {
			return query.Event{Name: Purchase, Where: d.category(5), Time: d.period(365), Count: atLeast(2)}
		}},
		{"event: spent a sum in 90 days", func(d Dice) query.Node {
			sum := query.Sum{Property: "amount", Lo: big.NewInt(d.between(dataset.MaxAmount/2, dataset.MaxAmount))}
			return query.Event{Name: Purchase, Where: query.Const(true), Time: d.period(90), Count: atLeast(1), Sums: []query.Sum{sum}}
		}},
		{"sequence: viewed, then bought within 7 days", func(d Dice) query.Node {
			steps := []query.Step{{Name: View, Where: d.category(5)}, {Name: Purchase, Where: d.category(5)}}
			return query.Sequence{Steps: steps, Within: 7 * query.MillisPerDay, Time: d.period(365)}
		}},
		{"bucket: a stable 10%", func(d Dice) query.Node {
			return query.Bucket{Salt: fmt.Sprint("salt", d.Uint32()), Lo: 0, Hi: query.Buckets/10 - 1}
		}},
		{"related: to a city's people, by score", func(d Dice) query.Node {
			scores := query.Range{Lo: query.Value{Key: query.NumberKey(float64(d.between(40, 60)) / dataset.Weights)}, Hi: query.Number.All().Hi}
			return either(within("score", scores), d.texts("city", 1, dataset.Cities[20:60]))
		}},
		RelatedToIDs(profiles, targets),
	}
}

// RelatedToIDs finds those linked either way to a list of profiles.
func RelatedToIDs(profiles, targets int) Joined {
	return Joined{fmt.Sprintf("related: to %d ids", targets), func(d Dice) query.Node {
		ids, step := make(query.IDs, targets), profiles/targets
		for i := range ids {
			ids[i].Number = dataset.ID(i*step + d.IntN(step))
		}
		return either(query.Const(true), ids)
	}}
}

func either(where, target query.Node) query.Node {
	return query.Join{Relation: Relation, On: []query.End{query.From, query.To}, Where: where, Target: target}
}
