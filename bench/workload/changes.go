package workload

import (
	"lasso/bench/dataset"
	"lasso/query"
)

// Change asks whether one profile has a spend that none had at first. A contender makes it so, and then asks.
func Change(name string, profiles int) Case {
	return count(name, func(d Dice) query.Node {
		spend := query.Value{Key: d.between(dataset.MaxSpend+1, 1000*dataset.MaxSpend)}
		return query.And{query.IDs{{Number: dataset.ID(d.IntN(profiles))}}, oneOf("spend", spend)}
	})
}

// ChangeOf is the update that a question of Change waits for.
func ChangeOf(question Question) (id query.ID, tag string, value int64) {
	parts := question.Where.(query.And)
	leaf := parts[1].(query.Match)
	return parts[0].(query.IDs)[0], leaf.Tag, leaf.Set.Values[0].Key
}
