package query

import (
	"math/big"
	"strconv"
	"strings"
)

// Past these sizes a decimal is far outside every type, and reading it exactly would be slow.
const (
	maxDecimalBytes    = 400
	maxDecimalExponent = 400
)

// parseDecimal reads a decimal number digit for digit.
func parseDecimal(text string) (*big.Rat, bool) {
	if len(text) > maxDecimalBytes || !decimalCharacters(text) {
		return nil, false
	}
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		if exponent, err := strconv.Atoi(text[at+1:]); err != nil || exponent > maxDecimalExponent || exponent < -maxDecimalExponent {
			return nil, false
		}
	}
	return new(big.Rat).SetString(text)
}

// around returns the greatest integer not above a number and the least not below it.
func around(number *big.Rat) (floor, ceiling *big.Int) {
	floor = new(big.Int).Div(number.Num(), number.Denom()) // Euclidean: floors, as the denominator is positive.
	if number.IsInt() {
		return floor, floor
	}
	return floor, new(big.Int).Add(floor, big.NewInt(1))
}
