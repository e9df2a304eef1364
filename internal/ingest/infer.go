package ingest

import (
	"fmt"
	"math/bits"
	"regexp"

	"lasso/query"
)

// inference settles one column from the evidence of the whole file.
type inference struct {
	name     string
	evidence *evidence
	values   selection // the evidence less the words for no value
	fault    *Error    // why the column cannot be read as it is
	notes    []string
}

func newInference(name string, e *evidence) *inference {
	return &inference{name: name, evidence: e, values: selection(e.groups).without(nullWord)}
}

func (in *inference) fail(code string, at sample, format string, args ...any) {
	if in.fault == nil {
		in.fault = fault(code, at.line, in.name, format, args...)
	}
}

func (in *inference) note(format string, args ...any) {
	in.notes = append(in.notes, "column "+query.Excerpt(in.name)+": "+fmt.Sprintf(format, args...))
}

// as spells the option that gives the column a type.
func (in *inference) as(t query.Type) string { return fmt.Sprintf("types=%.80s:%s", in.name, t) }

// family finds the type of a column that has none yet. It gives Integer for all numbers and Date
// for all times, to be refined once the decimal mark is known.
func (in *inference) family() query.Type {
	values := in.values
	dates, numbers := values.with(anyDate), values.with(anyNumber)
	switch {
	case in.evidence.native != "":
		return in.evidence.native
	case len(values) == 0 || in.mixesKinds():
		return query.String
	case in.isBoolean():
		return query.Boolean
	case values.all(anyDate | compactDate):
		return query.Date
	case values.has(fromString):
		return query.String
	case len(dates) > 0 && !dates.has(dotted) || len(dates.without(shortYear)) > 0:
		return in.unlessStray(query.Date, anyDate|compactDate)
	case values.has(code) || values.has(dotted) && !values.all(asComma):
		if len(numbers) > 0 {
			first := values.with(code | dotted).first()
			in.note("it is text, because %s on line %d is not a quantity", first, first.line)
		}
		return query.String
	case bits.OnesCount64(uint64(values.union()&anyCurrency)) > 1:
		return query.String
	case values.all(anyNumber):
		return in.numberOrVersion()
	case values.has(trueFalse) && !values.has(anyNumber):
		return in.unlessStray(query.Boolean, anyBoolean)
	}
	return in.unlessStray(query.Integer, anyNumber)
}

// mixesKinds refuses a JSON column that holds, say, both numbers and strings.
func (in *inference) mixesKinds() bool {
	kinds := in.values.union() & (fromString | fromNumber | fromBoolean)
	if bits.OnesCount64(uint64(kinds)) < 2 {
		return false
	}
	usual := fromNumber
	for _, kind := range []traits{fromBoolean, fromString} {
		if in.values.with(kind).count() > in.values.with(usual).count() {
			usual = kind
		}
	}
	names := map[traits]string{fromString: "string", fromNumber: "number", fromBoolean: "boolean"}
	odd := in.values.without(usual).first()
	in.fail(CodeInvalidValue, odd, "%s is not a JSON %s, as the value on line %d is; correct it, or say what the column holds, as in %s",
		odd, names[usual], in.values.with(usual).first().line, in.as(query.String))
	return true
}

// isBoolean is wary of single letters, which are as often codes: F alone is a sex, and N and T
// are not a pair.
func (in *inference) isBoolean() bool {
	if !in.values.all(anyBoolean | bit) {
		return false
	}
	kinds := in.values.union() & anyBoolean
	return kinds&(trueFalse|yesNo) != 0 || kinds == letterYN || kinds&(letterT|letterF) == letterT|letterF
}

// unlessStray tells a column of text, which happens to hold some values of a type, from a column
// of that type with a few words astray in it.
func (in *inference) unlessStray(t query.Type, fits traits) query.Type {
	good, odd := in.values.with(fits), in.values.without(fits)
	few := odd.distinct() < groupSamples
	codes := t == query.Integer && odd.has(hasDigit) && odd.count() > 1 // 0, 1, 2, 3+
	stray := 100*odd.count() < good.count() ||
		good.count() > odd.count() && (few && !codes || odd.all(dateShaped)) ||
		good.count() > 1 && few && odd.all(nullLike)
	if !stray {
		in.noteText(good)
		return query.String
	}
	first := odd.first()
	what := map[query.Type]string{query.Integer: "number", query.Date: "date", query.Boolean: "boolean"}[t]
	in.fail(CodeInvalidValue, first, "%s is not a %s, though %d of the column's %d values are; correct it, or give null=%.80s if it means missing, or %s if the column is text",
		first, what, good.count(), in.values.count(), first.text, in.as(query.String))
	return query.String
}

func (in *inference) noteText(typed selection) {
	if odd := in.values.without(typed.union()).first(); 2*typed.count() >= in.values.count() {
		in.note("it is text, because of values such as %s on line %d", odd, odd.line)
	}
	if bar := in.values.with(hasBar).first(); bar.text != "" && !in.evidence.list {
		in.note("%s on line %d is read as one value; multi=%.80s reads it as a list", bar, bar.line, in.name)
	}
}

var versionName = regexp.MustCompile(`(?i)version|版本|(^|[^a-z])(ver|release|firmware)($|[^a-z])`)

// numberOrVersion keeps 8.10 from becoming 8.1 where the file shows that they differ.
func (in *inference) numberOrVersion() query.Type {
	if !in.values.has(trailingZero) || !in.values.all(asPoint) || in.values.has(priceLike|anyCurrency) {
		return query.Integer
	}
	padded := in.values.with(trailingZero).first()
	if versionName.MatchString(in.name) {
		in.note("it is text, so that %s keeps its last zero; %s compares it as a version", padded, in.as(query.Version))
		return query.String
	}
	for whole, tenths := range in.evidence.tenths {
		if both := tenths & in.evidence.paddedTenths[whole]; both != 0 {
			in.fail(CodeAmbiguous, padded, "the column holds both %d.%d and %[1]d.%[2]d0, which are one number but two versions; give %s or %s",
				whole, bits.TrailingZeros16(both), in.as(query.Number), in.as(query.Version))
			break
		}
	}
	return query.Integer
}

// provenMarks gives asPoint, asComma or both for the decimal marks that some value needs.
func (s selection) provenMarks() (marks traits) {
	numbers := s.with(anyNumber)
	if !numbers.all(asComma) {
		marks |= asPoint
	}
	if !numbers.all(asPoint) {
		marks |= asComma
	}
	return marks
}

// markContext is what the rest of the file says about its decimal mark.
type markContext struct {
	option    string
	proven    traits // by the file's other columns
	separator byte
}

// mark settles the decimal mark of a column of numbers.
func (in *inference) mark(file markContext) byte {
	numbers := in.values.with(anyNumber)
	open := numbers.where(traits.twoNumbers)
	if bits.OnesCount64(uint64(numbers.union()&anyCurrency)) > 1 {
		in.fail(CodeInvalidValue, numbers.with(anyCurrency).first(), "the amounts are in several currencies")
	}
	switch proven := numbers.provenMarks(); {
	case proven == anyNumber:
		point, comma := numbers.without(asComma).first(), numbers.without(asPoint).first()
		if point.line > comma.line {
			point, comma = comma, point
		}
		in.fail(CodeAmbiguous, comma, "%s and %s on line %d have different decimal marks; correct one, or give %s", comma, point, point.line, in.as(query.String))
	case proven == asComma || proven == 0 && (file.option == "comma" || file.option == "" && file.proven == asComma):
		return ','
	case proven == asPoint || len(open) == 0 || file.option == "point" || file.proven == asPoint:
	case file.separator == ',' && file.proven == 0 || file.separator == ',' && open.all(pointDecimal):
		// Commas between cells go with points in numbers.
		if grouped := open.with(pointWhole).first(); grouped.text != "" {
			in.note("the comma in %s sets thousands apart; decimal=comma says otherwise", grouped)
		}
	case file.separator != ';' && open.all(pointDecimal) && (len(open) == len(numbers) || numbers.has(ungrouped)):
		// A program wrote three decimals each time.
	default:
		in.fail(CodeAmbiguous, open.first(), "%s could have thousands or decimals; give decimal=point or decimal=comma to name the decimal mark", open.first())
	}
	return '.'
}

// needsFraction reports whether a column of numbers is more than integers.
func (in *inference) needsFraction(mark byte, wasInteger bool) bool {
	decimals := in.values.with(pointDecimal)
	if mark == ',' {
		decimals = in.values.with(commaDecimal)
	}
	if wasInteger {
		decimals = decimals.without(zeroFraction)
	}
	if long := in.values.with(wide).first(); len(decimals) > 0 && long.text != "" {
		in.fail(CodeAmbiguous, long, "%s would lose digits in a column that also holds %s on line %d; give %s or %s",
			long, decimals.first(), decimals.first().line, in.as(query.String), in.as(query.Number))
	}
	return len(decimals) > 0
}

// dateOrder settles the order of day, month and year from the whole column.
func (in *inference) dateOrder(option string) string {
	dates := in.values.with(anyDate)
	if short := dates.with(shortYear).first(); short.text != "" {
		in.note("years of two digits, as in %s, are read as %d to %d", short, latestYear-99, latestYear)
	}
	if option != "" {
		return option
	}
	var fitting []string
	for i, order := range []string{"dmy", "mdy", "ymd"} {
		if dates.all(asDMY << i) {
			fitting = append(fitting, order)
		}
	}
	switch open := dates.with(twoDays).first(); {
	case len(fitting) == 0:
		notDMY, notMDY := dates.without(asDMY).first(), dates.without(asMDY).first()
		if notDMY.line > notMDY.line {
			notDMY, notMDY = notMDY, notDMY
		}
		in.fail(CodeAmbiguous, notMDY, "%s and %s on line %d put day and month in different orders, which no date_order can settle; correct one, or give %s",
			notMDY, notDMY, notDMY.line, in.as(query.String))
		return "dmy"
	case len(fitting) > 1 && open.text != "":
		in.fail(CodeAmbiguous, open, "%s could be more than one day, and no other value tells; give date_order=%s or date_order=%s", open, fitting[0], fitting[len(fitting)-1])
	}
	return fitting[0]
}
