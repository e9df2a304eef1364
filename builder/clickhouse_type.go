package builder

import (
	"strconv"
	"strings"

	"lasso/query"
)

// ClickHouseType is a parsed column type, without the wrappers that do not change its values.
type ClickHouseType struct {
	Family    string   // such as DateTime64 or Array
	Arguments []string // as written
	Nullable  bool
}

// ParseClickHouseType reads a type as system.columns spells it.
func ParseClickHouseType(native string) ClickHouseType {
	family, rest, _ := strings.Cut(strings.TrimSpace(native), "(")
	t := ClickHouseType{Family: family, Arguments: splitClickHouseArguments(strings.TrimSuffix(rest, ")"))}
	if len(t.Arguments) > 0 && (family == "Nullable" || family == "LowCardinality" || family == "SimpleAggregateFunction") {
		t = ParseClickHouseType(t.Arguments[len(t.Arguments)-1])
		t.Nullable = t.Nullable || family == "Nullable"
	}
	return t
}

// splitClickHouseArguments splits at the commas that are outside brackets and quotes.
func splitClickHouseArguments(text string) (arguments []string) {
	var quote byte
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '`':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			arguments, start = append(arguments, strings.TrimSpace(text[start:i])), i+1
		}
	}
	if start < len(text) {
		arguments = append(arguments, strings.TrimSpace(text[start:]))
	}
	return arguments
}

// TagType is the type that suits the values, or empty if none does.
func (t ClickHouseType) TagType() query.Type {
	switch t.Family {
	case "String", "FixedString", "UUID", "Enum8", "Enum16", "IPv4", "IPv6":
		return query.String
	case "Int8", "Int16", "Int32", "Int64", "Int128", "Int256", "UInt8", "UInt16", "UInt32", "UInt64", "UInt128", "UInt256":
		return query.Integer
	case "BFloat16", "Float32", "Float64", "Decimal":
		return query.Number
	case "Bool":
		return query.Boolean
	case "Date", "Date32":
		return query.Date
	case "DateTime", "DateTime64":
		return query.Timestamp
	}
	return ""
}

// precision is the first argument of a Decimal or a DateTime64.
func (t ClickHouseType) precision() int {
	if len(t.Arguments) == 0 {
		return 0
	}
	precision, _ := strconv.Atoi(t.Arguments[0]) // ClickHouse always writes a number there.
	return precision
}

// fitsInt64 reports whether it is an integer type with no value beyond Int64.
func (t ClickHouseType) fitsInt64() bool {
	return t.TagType() == query.Integer && t.Family != "UInt64" && !strings.HasSuffix(t.Family, "128") && !strings.HasSuffix(t.Family, "256")
}
