package ui_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkEditUntilCounted times the builder, inside the page, from a changed bound until the new count
// is in the document. The dataset is tiny, so this is what the page adds to a count with a breakdown.
func BenchmarkEditUntilCounted(b *testing.B) {
	s := shop(b)
	page := openBrowser(b, s.URL)
	page.visit(linkTo("build", `{"and": [{"term": {"sex": "male"}}, {"under": {"interest": "auto"}}]}`))
	page.addCondition("age")
	page.press("1")
	page.seesPart(".funnel .number", "|61|61")
	total := 0.0
	for i := 0; b.Loop(); i++ {
		took, err := strconv.ParseFloat(page.eval(`new Promise((resolve) => {
			const shown = () => document.querySelector('#count').textContent, before = shown(), start = performance.now();
			const observer = new MutationObserver(() => shown() === before || (observer.disconnect(), resolve(performance.now() - start)));
			observer.observe(document.body, {subtree: true, childList: true, characterData: true});
			Object.assign(document.activeElement, {value: %s}).dispatchEvent(new Event('input', {bubbles: true}));
		})`, strconv.Itoa(30+i%2*20)), 64)
		require.NoError(b, err)
		total += took
	}
	b.ReportMetric(total*1e6/float64(b.N), "ns/op")
}
