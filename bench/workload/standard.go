package workload

import (
	"slices"
	"strconv"

	"lasso/bench/dataset"
	"lasso/query"
)

// Interests by how many profiles have one: about 8 to 30 in a hundred, and under one.
var (
	commonInterests = dataset.Interests[1:9]
	rareInterests   = dataset.Interests[100:]
)

func (d Dice) sex() query.Match       { return d.texts("sex", 1, dataset.Sexes) }
func (d Dice) status() query.Match    { return d.texts("status", 1, dataset.Statuses) }
func (d Dice) tier(n int) query.Match { return d.integers("tier", n, dataset.Tiers) }

func (d Dice) interest(n int) query.Match { return d.texts("interest", n, commonInterests) }

func (d Dice) years(width int) query.Match {
	return within("birth_year", d.window(dataset.FirstBirthYear, dataset.BirthYears, width))
}

func (d Dice) spend(width int) query.Match {
	return within("spend", d.window(1, dataset.MaxSpend, width))
}

func (d Dice) days(width int) query.Match {
	return within("last_active", d.window(dataset.FirstDay, dataset.Days, width))
}

// firstAudience holds about 2% of the profiles.
func firstAudience(d Dice) query.Node {
	return query.And{d.sex(), d.tier(1), d.texts("interest", 1, dataset.Interests[1:5])}
}

// Campaign is a condition as marketers write them, with millions of variants.
var Campaign = count("year range, 2 tiers, 3 interests, sex, 2 exclusions", func(d Dice) query.Node {
	return query.And{d.years(15), d.tier(2), d.interest(3), d.sex(), not(d.status()), not(d.texts("city", 1, dataset.Cities[:10]))}
})

// Cities breaks a small audience down.
var Cities = distribution("city (300 values) of 2%", "city", firstAudience)

// Headline is the short list that the headline figures come from.
var Headline = []Case{
	count("sex, tier and one interest", firstAudience),
	Campaign,
	count("interest with a weight threshold", func(d Dice) query.Node {
		return weighing(d.interest(1), float64(d.between(20, 80))/dataset.Weights)
	}),
	count("spend range and date range", func(d Dice) query.Node { return query.And{d.spend(300_000), d.days(90)} }),
	distribution("status (5 values) of 2%", "status", firstAudience),
	Cities,
	distribution("interest (multi) of 2%", "interest", firstAudience),
}

// The cases that ask for every id of an audience.
var (
	TwoPercent = Case{"all ids of 2%", func(d Dice) Question { return Question{Kind: AllIDs, Where: firstAudience(d)} }}
	Half       = Case{"all ids of half", func(d Dice) Question { return Question{Kind: AllIDs, Where: d.years(dataset.BirthYears / 2)} }}
)

// thousandth holds about 0.1% of the profiles.
func thousandth(d Dice) query.Node {
	return query.And{d.sex(), d.tier(1), d.texts("city", 1, dataset.Cities[11:21])}
}

// nearlyAll leaves out one rare city, as everyone would be the same request each time.
func nearlyAll(d Dice) query.Node { return not(d.texts("city", 1, dataset.Cities[100:])) }

// Wide covers the other shapes that dataset.Standard allows.
func Wide(profiles int) []Case {
	return slices.Concat(wideCounts, wideDistributions, pages(profiles, func(row int) string {
		return strconv.FormatUint(dataset.ID(row), 10)
	}))
}

var wideCounts = []Case{
	count("1 leaf, a common value", func(d Dice) query.Node { return d.texts("interest", 1, dataset.Interests[:16]) }),
	count("1 leaf, a rare value", func(d Dice) query.Node { return d.texts("city", 1, dataset.Cities[100:]) }),
	count("3 leaves, rare values", func(d Dice) query.Node {
		return query.And{d.sex(), d.texts("city", 1, dataset.Cities[30:]), d.texts("interest", 1, rareInterests)}
	}),
	count("10 leaves", func(d Dice) query.Node {
		return query.And{query.Or{d.clause(), d.clause()}, d.years(30), not(d.status())}
	}),
	count("100 leaves", func(d Dice) query.Node {
		clauses := make(query.Or, 25)
		for i := range clauses {
			clauses[i] = d.clause()
		}
		return clauses
	}),
	count("or and not, 12 deep", func(d Dice) query.Node {
		var tree query.Node = d.sex()
		for range 3 {
			tree = not(query.Or{d.texts("interest", 1, dataset.Interests[:30]), not(query.Or{d.years(5), tree})})
		}
		return tree
	}),
	count("terms, 100 cities", func(d Dice) query.Node { return d.texts("city", 100, dataset.Cities) }),
	count("terms, 10,000 spends", func(d Dice) query.Node {
		const step = dataset.MaxSpend / 10_000
		values := make([]query.Value, 10_000)
		for i := range values {
			values[i].Key = d.between(i*step+1, (i+1)*step)
		}
		return oneOf("spend", values...)
	}),
	count("3 weighted interests and a tier", func(d Dice) query.Node {
		return query.And{d.tier(1), weighing(d.texts("interest", 3, dataset.Interests[:40]), float64(d.between(20, 80))/dataset.Weights)}
	}),
	count("wide spend range", func(d Dice) query.Node { return d.spend(600_000) }),
	count("wide date range", func(d Dice) query.Node { return d.days(365) }),
	count("interest prefix and sex", func(d Dice) query.Node {
		return query.And{d.sex(), prefixed("interest", dataset.Categories[d.IntN(len(dataset.Categories))]+"/")}
	}),
}

// clause has four leaves.
func (d Dice) clause() query.Node {
	return query.And{d.tier(1), d.years(10), d.texts("interest", 1, dataset.Interests[:60]), not(d.texts("city", 1, dataset.Cities[:60]))}
}

var wideDistributions = []Case{
	distribution("status (5 values) of 0.1%", "status", thousandth),
	distribution("status (5 values) of 100%", "status", nearlyAll),
	distribution("city (300 values) of 0.1%", "city", func(d Dice) query.Node {
		return query.And{d.sex(), d.tier(1), d.texts("interest", 1, dataset.Interests[55:95])}
	}),
	distribution("city (300 values) of 100%", "city", nearlyAll),
	distribution("interest (multi) of 0.1%", "interest", thousandth),
	distribution("interest (multi) of 100%", "interest", nearlyAll),
	spendBuckets("spend (4 edges) of 0.1%", thousandth),
	spendBuckets("spend (4 edges) of 2%", firstAudience),
	spendBuckets("spend (4 edges) of 100%", nearlyAll),
}

func spendBuckets(name string, where func(Dice) query.Node) Case {
	const edges, step = 4, dataset.MaxSpend / 4
	return Case{name, func(d Dice) Question {
		question := Question{Kind: Distribution, Where: where(d), Tag: "spend"}
		for i := range edges {
			question.Edges = append(question.Edges, d.between(i*step+1, (i+1)*step))
		}
		return question
	}}
}

func pages(profiles int, idOf func(row int) string) []Case {
	return []Case{
		{"first page of 1,000 ids", func(d Dice) Question { return Question{Kind: Page, Where: firstAudience(d)} }},
		{"deep page of 1,000 ids", func(d Dice) Question {
			return Question{Kind: Page, Where: firstAudience(d), After: idOf(profiles/2 + d.IntN(1+profiles/3))}
		}},
	}
}
