package optimizer_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/optimizer"
	"lasso/query"
	"lasso/storage/storagetest"
)

var (
	integer, integers = query.Tag{Type: query.Integer}, query.Tag{Type: query.Integer, Multi: true}
	schema            = &query.Schema{
		ID: query.IDSpec{Type: query.Integer}, Tags: query.Fields{"a": integer, "b": integer, "c": integer, "m": integers},
		Events: map[string]query.Fields{"e": {"a": integers}}, Relations: map[string]query.Fields{"r": {"p": integer}},
	}
	expand = strings.NewReplacer("A", `{"term": {"a": 1}}`, "B", `{"term": {"b": 1}}`, "C", `{"term": {"c": 1}}`).Replace
)

func parse(t testing.TB, schema *query.Schema, text string) query.Node {
	node, err := query.Parse(schema, storagetest.Now, []byte(text))
	require.NoError(t, err, text)
	return node
}

func printed(t testing.TB, schema *query.Schema, node query.Node) string {
	text, err := json.Marshal(query.Print(schema, node))
	require.NoError(t, err)
	return string(text)
}

func TestRules(t *testing.T) {
	file, err := os.ReadFile("testdata/rules.txt")
	require.NoError(t, err)
	var fired []string
	for _, paragraph := range strings.Split(strings.TrimSpace(string(file)), "\n\n")[1:] {
		lines := strings.Split(paragraph, "\n")
		plan := optimizer.Optimize(schema, parse(t, schema, expand(lines[1])))
		assert.Equal(t, lines[2], cmp.Or(strings.Join(plan.Rules, " "), "-"), lines[0])
		assert.JSONEq(t, expand(lines[3]), printed(t, schema, plan.Root), lines[0])
		fired = append(fired, plan.Rules...)
	}
	assert.Subset(t, fired, optimizer.RuleNames(), "every rule has a case")
}

func TestRandomTreesKeepTheirMeaningAndReachTheNormalForm(t *testing.T) {
	data := storagetest.RandomDataset(storagetest.Shape{Seed: 7, Profiles: 60, IDType: query.String})
	oracle, conditions, names := storagetest.NewOracle(data), storagetest.NewConditions(7, data), optimizer.RuleNames()
	members := func(where query.Node) (ids []query.ID) {
		for _, profile := range oracle.Audience(where) {
			ids = append(ids, profile.ID)
		}
		return ids
	}
	for i := range 2000 {
		text, where := conditions.Next(t)
		want, before := members(where), printed(t, data.Schema, where)
		plan := optimizer.Optimize(data.Schema, where).Root
		require.Equal(t, want, members(plan), "%s", text)
		require.Equal(t, before, printed(t, data.Schema, where), "the input is left as it was")

		shown := printed(t, data.Schema, plan)
		require.Equal(t, want, members(parse(t, data.Schema, shown)), "the plan parses back: %s", text)
		require.Equal(t, shown, printed(t, data.Schema, optimizer.Optimize(data.Schema, plan).Root), "a second run changes nothing: %s", text)
		requireNormalForm(t, query.Print(data.Schema, plan), shown)

		skipped := names[i%len(names)]
		require.Equal(t, want, members(optimizer.Optimize(data.Schema, where, skipped).Root), "without %s: %s", skipped, text)
	}
}

// requireNormalForm checks that each group holds only groups or only leaves, and reports which the node is.
func requireNormalForm(t *testing.T, node any, whole string) (isGroup bool) {
	for operator, body := range node.(map[string]any) {
		if operator == "not" {
			return requireNormalForm(t, body, whole)
		}
		if children, ok := body.([]map[string]any); ok {
			first := requireNormalForm(t, children[0], whole)
			for _, child := range children[1:] {
				require.Equal(t, first, requireNormalForm(t, child, whole), "a group mixes groups and leaves: %s", whole)
			}
			return true
		}
	}
	return false
}

func TestContradictions(t *testing.T) {
	for condition, want := range map[string]string{
		`{"and": [A, {"match_all": {}}]}`:                                     `[]`,
		`{"and": [{"term": {"m": 1}}, {"term": {"m": 2}}]}`:                   `[]`,
		`{"and": [B, {"and": [A, {"term": {"a": 2}}]}]}`:                      `[contradiction /and/1]`,
		`{"and": [B, {"range": {"a": {"gt": 2, "lt": 1}}}]}`:                  `[contradiction /and/1]`,
		`{"and": [B, {"or": [A, {"not": A}]}]}`:                               `[always_true /and/1]`,
		`{"related": {"relation": "r", "to": {"and": [A, {"not": A}]}}}`:      `[contradiction /related/to]`,
		`{"event": {"name": "e", "where": {"and": [A, {"term": {"a": 2}}]}}}`: `[]`,
	} {
		document, err := query.DecodeJSON([]byte(expand(condition)))
		require.NoError(t, err)
		parser := query.NewParser(schema, storagetest.Now)
		_, err = parser.Condition(document)
		require.NoError(t, err)
		var got []string
		for _, warning := range optimizer.Contradictions(schema, parser.Spots()) {
			got = append(got, warning.Code, warning.Pointer)
		}
		assert.Equal(t, want, fmt.Sprint(got), condition)
	}
}

func BenchmarkPlan(b *testing.B) {
	list := func(entry string, n int) string {
		entries := make([]string, n)
		for i := range entries {
			entries[i] = fmt.Sprintf(entry, i*7919%100_003)
		}
		return strings.Join(entries, ",")
	}
	for name, condition := range map[string]string{
		"3 leaves":     expand(`{"and": [A, B, {"term": {"m": 1}}]}`),
		"100 leaves":   `{"or": [` + list(`{"and": [{"term": {"a": %d}}, {"not": {"term": {"m": %[1]d}}}]}`, 50) + `]}`,
		"10000 values": `{"terms": {"a": [` + list("%d", 10_000) + `]}}`,
		"40000 leaves": `{"or": [` + list(`{"and": [{"term": {"a": %d}}, {"not": {"term": {"m": %[1]d}}}]}`, 20_000) + `]}`,
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				optimizer.Optimize(schema, parse(b, schema, condition))
			}
		})
	}
}
