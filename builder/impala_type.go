package builder

import (
	"regexp"
	"strconv"
	"strings"

	"lasso/query"
)

// impalaType is a scalar type. Its zero value stands for one that Lasso cannot read.
type impalaType struct {
	spelling, family string
	precision, scale int
}

var impalaTypeSyntax = regexp.MustCompile(`^([A-Z]+)(?:\(([0-9]{1,5})(?:,([0-9]{1,2}))?\))?$`)

func parseImpalaType(native string) impalaType {
	parts := impalaTypeSyntax.FindStringSubmatch(strings.ToUpper(strings.ReplaceAll(native, " ", "")))
	if parts == nil {
		return impalaType{}
	}
	precision, _ := strconv.Atoi(parts[2]) // An absent number is 0.
	scale, _ := strconv.Atoi(parts[3])
	return impalaType{spelling: parts[0], family: parts[1], precision: precision, scale: scale}
}

// ImpalaTagType is the tag type that suits a scalar type of Impala, or empty if none does.
func ImpalaTagType(native string) query.Type { return parseImpalaType(native).tagType() }

func (t impalaType) tagType() query.Type {
	switch t.family {
	case "STRING", "VARCHAR", "CHAR":
		return query.String
	case "TINYINT", "SMALLINT", "INT", "BIGINT":
		return query.Integer
	case "DECIMAL":
		if t.scale == 0 {
			return query.Integer
		}
		return query.Number
	case "FLOAT", "DOUBLE":
		return query.Number
	case "BOOLEAN":
		return query.Boolean
	case "DATE":
		return query.Date
	case "TIMESTAMP":
		return query.Timestamp
	}
	return ""
}

// wide reports whether the type holds integers beyond BIGINT.
func (t impalaType) wide() bool {
	const bigintDigits = 18
	return t.family == "DECIMAL" && t.precision > bigintDigits
}

// text reads a value of the type as a STRING.
func (t impalaType) text(stored string) string {
	switch t.family {
	case "STRING":
		return stored
	case "CHAR":
		return "rtrim(" + impalaCast(stored, "STRING") + ")"
	}
	return impalaCast(stored, "STRING")
}
