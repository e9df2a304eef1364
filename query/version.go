package query

import (
	"fmt"
	"regexp"
	"strings"
)

// A version has up to VersionParts numeric parts of up to VersionPartDigits digits.
const (
	VersionParts      = 6
	VersionPartDigits = 10
	versionDigits     = VersionParts * VersionPartDigits
)

// VersionPattern matches the text of a version. It needs no escape in any SQL dialect's regular
// expressions; text in an attached column that does not match it is missing.
var VersionPattern = fmt.Sprintf(`^[0-9]{1,%d}([.][0-9]{1,%[1]d}){0,%d}$`, VersionPartDigits, VersionParts-1)

var versionSyntax = regexp.MustCompile(VersionPattern)

func parseVersion(text string) (Value, bool) {
	if !versionSyntax.MatchString(text) {
		return Value{}, false
	}
	key := []byte(strings.Repeat("0", versionDigits))
	for i, part := range strings.Split(text, ".") {
		copy(key[(i+1)*VersionPartDigits-len(part):], part)
	}
	return Value{Text: string(key)}, true
}

// formatVersion drops trailing zero parts but keeps two: 8.10.0 is "8.10", and 9 is "9.0".
func formatVersion(v Value) string {
	parts := make([]string, VersionParts)
	for i := range parts {
		digits := v.Text[i*VersionPartDigits : (i+1)*VersionPartDigits]
		parts[i] = strings.TrimLeft(digits[:VersionPartDigits-1], "0") + digits[VersionPartDigits-1:]
	}
	for len(parts) > 2 && parts[len(parts)-1] == "0" {
		parts = parts[:len(parts)-1]
	}
	return strings.Join(parts, ".")
}

// stepVersion adds 1 or -1 to the key, read as one long decimal.
func stepVersion(v Value, by int64) Value {
	overflows, wrapsTo := byte('9'), byte('0')
	if by < 0 {
		overflows, wrapsTo = wrapsTo, overflows
	}
	key := []byte(v.Text)
	for i := len(key) - 1; i >= 0; i-- {
		if key[i] != overflows {
			key[i] += byte(by)
			break
		}
		key[i] = wrapsTo
	}
	return Value{Text: string(key)}
}
