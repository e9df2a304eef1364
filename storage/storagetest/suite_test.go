package storagetest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"lasso/query"
	"lasso/storage"
)

func TestEvaluatorConforms(t *testing.T) {
	Run(t, Backend{Open: func(_ *testing.T, data *Dataset) storage.Engine { return NewOracle(data) }, Conditions: 300, Largest: 2000})
}

// A comparison proves little if nearly every condition matches everyone or nobody.
func TestRandomConditionsSplitTheProfiles(t *testing.T) {
	data := RandomDataset(Shape{Seed: 9, Profiles: 200, IDType: query.Integer})
	oracle, conditions, split := NewOracle(data), NewConditions(9, data), 0
	for range 200 {
		_, where := conditions.Next(t)
		if size := len(oracle.Audience(where)); 0 < size && size < len(data.Profiles) {
			split++
		}
	}
	assert.Greater(t, split, 200/2)
}
