package builder

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"lasso/query"
)

// ImpalaTable quotes a table's name, with its database unless that is empty.
func ImpalaTable(database, table string) (string, error) {
	name, err := impalaName(table)
	if err != nil || database == "" {
		return name, err
	}
	database, err = impalaName(database)
	return database + "." + name, err
}

// impalaName quotes an identifier. Impala has no escape for a backtick.
func impalaName(name string) (string, error) {
	if name == "" || strings.ContainsAny(name, "`\\") || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("%s cannot be a name in Impala", query.Excerpt(name))
	}
	return "`" + name + "`", nil
}

func impalaColumn(s *Scope, alias, name string) string {
	quoted, err := impalaName(name)
	if err != nil {
		s.Refuse("%w", err)
	}
	return alias + "." + quoted
}

// impalaString quotes text. A doubled quote is no escape in Impala, and an octal one needs all
// three of its digits.
func impalaString(text string) string {
	quoted := append(make([]byte, 0, len(text)+2), '\'')
	for _, c := range []byte(text) {
		switch {
		case c == '\'' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '\''))
}

// impalaNumber spells a float. A bare literal is a DECIMAL, and the cast of a string can be off in
// its last digit; the planner turns the cast of a literal into the nearest DOUBLE.
func impalaNumber(number float64) string {
	return impalaCast(strconv.FormatFloat(number, 'g', -1, 64), "DOUBLE")
}

func impalaCast(expression, native string) string {
	return "CAST(" + expression + " AS " + native + ")"
}

func impalaIDLiteral(id query.ID) string {
	if id.Text != "" {
		return impalaString(id.Text)
	}
	return id.String()
}

// impalaMaxList is the most values that Impala takes in one IN list.
const impalaMaxList = 9999

func impalaOneOf(expression string, literals []string) string {
	var lists []string
	for list := range slices.Chunk(literals, impalaMaxList) {
		lists = append(lists, OneOf(expression, list))
	}
	return AnyOf(lists...)
}
