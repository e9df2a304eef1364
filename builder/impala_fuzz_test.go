package builder

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// impalaLiteral is a whole string literal whose only escapes are the three that we rely on.
var (
	impalaLiteral = regexp.MustCompile(`^'((?:[^'\\\x00-\x1f]|\\[\\']|\\[0-3][0-7]{2})*)'$`)
	impalaEscape  = regexp.MustCompile(`\\(?:[\\']|[0-7]{3})`)
)

// FuzzImpalaLiterals reads literals back by Impala's documented rules. No Impala takes part.
func FuzzImpalaLiterals(f *testing.F) {
	for _, text := range []string{"", `'`, `\`, `\'`, "a\x001", "''; --", "`x`", "\n7", "城市", `%_\%`} {
		f.Add(text, 0.1)
	}
	f.Fuzz(func(t *testing.T, text string, number float64) {
		literal := impalaLiteral.FindStringSubmatch(impalaString(text))
		require.NotNil(t, literal, impalaString(text))
		require.Equal(t, text, impalaEscape.ReplaceAllStringFunc(literal[1], func(escape string) string {
			if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
				return string([]byte{byte(code)})
			}
			return escape[1:]
		}))
		if name, err := impalaName(text); err == nil {
			require.Regexp(t, "^`[^`\\\\\n\r]+`$", name)
		}
		if !math.IsNaN(number) && !math.IsInf(number, 0) {
			back, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimPrefix(impalaNumber(number), "CAST("), " AS DOUBLE)"), 64)
			require.NoError(t, err)
			require.Equal(t, number, back)
		}
	})
}
