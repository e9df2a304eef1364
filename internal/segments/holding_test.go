package segments

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lasso/query"
	"lasso/storage/storagetest"
)

func TestCompiledRulesAgreeWithTheEvaluator(t *testing.T) {
	data := storagetest.RandomDataset(storagetest.Shape{Seed: 3, Profiles: 60, IDType: query.String})
	conditions, rules := storagetest.NewConditions(3, data), &plainRules{groups: map[group]test{}}
	conditions.NoJoins = true
	for range 2000 {
		text, where := conditions.Next(t)
		holds := rules.compile(where)
		for _, profile := range data.Profiles {
			require.Equal(t, query.Evaluator{Schema: data.Schema}.Matches(where, profile), holds(rules.lay(profile)), "%s", text)
		}
	}
}
