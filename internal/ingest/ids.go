package ingest

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"lasso/query"
	"lasso/storage"
)

// idEvidence is what has been seen of the id columns.
type idEvidence struct {
	plain     bool   // some id is a plain decimal
	pointZero sample // the first such as 17850.0
	other     sample // the first that is neither
}

func (e *idEvidence) observe(c *column, lines []int64) {
	switch {
	case c == nil || e.other.text != "":
		return
	case c.native == query.Integer && (c.unsigned || !slices.ContainsFunc(c.Keys, func(key int64) bool { return key < 0 })):
		e.plain = true
		return
	}
	c.spell()
	for item, code := range c.Codes {
		text := c.Texts[code]
		if _, ok := plainUint(text); ok {
			e.plain = true
		} else if _, ok := pointZeroID(text); !ok || c.origin(code) != cell {
			e.other = sample{lines[c.rowOf(item)], strings.Clone(text)}
			return
		} else if e.pointZero.text == "" {
			e.pointZero = sample{lines[c.rowOf(item)], strings.Clone(text)}
		}
	}
}

func (e *idEvidence) merge(part idEvidence) {
	*e = idEvidence{e.plain || part.plain, cmp.Or(e.pointZero, part.pointZero), cmp.Or(e.other, part.other)}
}

// pointZeroID reads an integer that passed through a float, if it is too short to have lost digits.
func pointZeroID(text string) (uint64, bool) {
	digits, found := strings.CutSuffix(text, ".0")
	n, ok := plainUint(digits)
	return n, found && ok && n < 1<<53
}

// idReading turns a column into ids.
type idReading struct {
	idType    query.Type
	pointZero bool // 17850.0 is the id 17850
}

func (f *File) settleIDs(seen idEvidence, found *faults) idReading {
	asked := cmp.Or(f.options.Types[f.roles.id], f.options.Types[f.roles.to])
	reading := idReading{idType: cmp.Or(f.known.IDType, asked), pointZero: asked == query.Integer}
	switch {
	case asked != "" && (asked != reading.idType || asked != query.Integer && asked != query.String):
		found.add(fault(CodeInvalidOption, 0, f.roles.id, "types cannot make the ids %s: they are %s", asked, cmp.Or(string(f.known.IDType), "integer or string")))
		reading.idType = cmp.Or(f.known.IDType, query.String)
	case reading.idType != "":
	case seen.other.text == "" && seen.pointZero.text == "":
		reading.idType = query.Integer
	case seen.other.text == "" && !seen.plain:
		found.add(fault(CodeAmbiguous, seen.pointZero.line, f.roles.id, "ids such as %s look like integers that were saved as decimals; give types=%.80s:integer to drop the .0, or types=%.80[2]s:string to keep it", seen.pointZero, f.roles.id))
		reading.idType = query.String
	default:
		if first := cmp.Or(seen.other, seen.pointZero); seen.plain {
			f.report.Notes = append(f.report.Notes, fmt.Sprintf("ids are strings, because %s on line %d is not a plain decimal", first, first.line))
		}
		reading.idType = query.String
	}
	return reading
}

// convert reads a column that has one item in each row. It reports a bad id and puts another in
// its place.
func (r idReading) convert(c *column, lines []int64, into *storage.IDs, found *faults) {
	into.Reset()
	if c.native == query.Integer && r.idType == query.Integer {
		into.Numbers = resize(into.Numbers, len(c.Keys))
		signs := int64(0)
		for row, key := range c.Keys {
			into.Numbers[row], signs = uint64(key), signs|key
		}
		if c.unsigned || signs >= 0 {
			return
		}
		into.Reset()
	}
	c.spell()
	for row, code := range c.Codes {
		text := c.Texts[code]
		if r.idType == query.Integer {
			if n, ok := plainUint(text); ok {
				into.Numbers = append(into.Numbers, n)
				continue
			}
		}
		id, bad := r.read(text, c.origin(code))
		if bad != nil {
			bad.Line, bad.Column = lines[row], c.name
			found.add(bad)
			if id = (query.ID{Number: math.MaxUint64 - uint64(lines[row])}); r.idType == query.String {
				id.Text = text
			}
		}
		into.Append(id)
	}
}

// roundedID matches what a spreadsheet leaves of a long id. A hash such as 12e45 does not match.
var roundedID = regexp.MustCompile(`^[0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}$`)

func (r idReading) read(text string, from origin) (query.ID, *Error) {
	switch {
	case len(text) > MaxIDBytes:
		return query.ID{}, fault(CodeTooLarge, 0, "", "the id %s is longer than %d bytes", query.Excerpt(text), MaxIDBytes)
	case from >= numeral && len(text) > 3 && strings.IndexByte(".,eE", text[1]) >= 0 && roundedID.MatchString(text):
		return query.ID{}, fault(CodeInvalidID, 0, "", "the id %s has lost digits, as long numbers do in a spreadsheet; export the column again as text", query.Excerpt(text))
	}
	if n, ok := pointZeroID(text); ok && r.pointZero {
		return query.ID{Number: n}, nil
	}
	if from == truth || (from == numeral || from == sheetNumber) && !allDigits(strings.TrimPrefix(text, "-")) {
		return query.ID{}, fault(CodeInvalidID, 0, "", "%s is not an id: write a whole number or a string", query.Excerpt(text))
	}
	id, err := query.ParseID(r.idType, text)
	if err != nil {
		return id, fault(CodeInvalidID, 0, "", "%v, and the dataset's ids are integers", err)
	}
	return id, nil
}
