package builder_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lasso/builder"
	"lasso/storage/clickhouse/clickhousetest"
)

// FuzzClickHouseLiterals has the real engine read each literal back.
func FuzzClickHouseLiterals(f *testing.F) {
	warehouse := clickhousetest.Embedded(f)
	numbers := []float64{0.1, -1e15, 5e-324, math.MaxFloat64, 1 << 53}
	for i, text := range []string{"", `'`, `\`, `\'`, "a\x001", "''; --", "`x`", `\N`, "{a:String}?$1@b", "\xff城", "/*’"} {
		f.Add(text, numbers[i%len(numbers)])
	}
	f.Fuzz(func(t *testing.T, text string, number float64) {
		if math.IsNaN(number) || math.IsInf(number, 0) || number == 0 || len(text) > 200 {
			t.Skip()
		}
		longList := builder.ClickHouseStrings(slices.Repeat([]string{text}, 1000))
		name := builder.ClickHouseName("x" + text)
		require.Equal(t, fmt.Sprintf("%X 1 %d", text, math.Float64bits(number)), clickhousetest.Text(t, warehouse,
			fmt.Sprintf("SELECT concat(hex(%s), ' ', toString(unhex('%X') IN %s), ' ', toString(reinterpretAsUInt64(toFloat64(%s)))) FROM (SELECT %s AS %[1]s)",
				name, text, longList, builder.ClickHouseNumber(number), builder.ClickHouseString(text))))
	})
}
