// Package cells keeps users' text as text in a CSV cell, and gets it back. An export puts an
// apostrophe before text that a spreadsheet would run or that an import would alter; an import takes
// exactly those apostrophes off again.
package cells

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape returns the cell for a text, and whether it differs.
func Escape(text string) (cell string, escaped bool) {
	if !atRisk(text) {
		return text, false
	}
	return "'" + text, true
}

// Unescape undoes Escape on a cell that has not been trimmed. If the cell was escaped, the text is
// to be taken as it is.
func Unescape(cell string) (text string, escaped bool) {
	if text, marked := strings.CutPrefix(cell, "'"); marked && atRisk(text) {
		return text, true
	}
	return cell, false
}

// atRisk looks past apostrophes, so that text which only seems escaped gets one more.
func atRisk(text string) bool {
	if text = strings.TrimLeft(text, "'"); text == "" {
		return false
	}
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	switch first {
	case '=', '@', '＝', '＠', '＋', '－':
		return true
	case '+', '-':
		return !madeOf(text[1:], tokenCharacters) && !madeOf(text[1:], phoneCharacters) || last == ' '
	}
	return unicode.IsSpace(first) || unicode.IsSpace(last) || text == `\N` || len(text) > 3 && strings.IndexByte(".,eE", text[1]) >= 0 && rounded.MatchString(text)
}

// rounded matches text such as 1.2E+17, which an import takes for an id that has lost its digits.
var rounded = regexp.MustCompile(`^[0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}$`)

// Neither set can spell a call, or a reference to another sheet or program.
const (
	tokenCharacters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-."
	phoneCharacters = "0123456789 ()-."
)

func madeOf(text, characters string) bool { return strings.TrimLeft(text, characters) == "" }
