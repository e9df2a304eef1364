package ingest

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"lasso/query"
)

// table is the layout of a CSV file or a sheet.
type table struct {
	dialect
	options        Options
	sheet          bool // rows stop at their last filled cell, and numbers are marked
	names, unnamed []string
	headerLine     int64
	widths         []int // that a row may have
	id             int   // the place of the id column, or -1
}

func (f *File) readCSV(ctx context.Context, in *input, seen *survey) error {
	chunks := f.decode(in)
	text, err := chunks.sample()
	if err != nil {
		return err
	}
	o := f.options
	t := &table{dialect: dialect{o.Separator, chunks.newline, !o.LiteralQuotes, !o.Strict}, options: o}
	from := max(1, o.Header)
	if hinted, found := separatorLine(text, chunks.newline); found && !o.Strict {
		t.separator, from = cmp.Or(t.separator, hinted), max(2, from)
	}
	if t.separator == 0 && o.Strict {
		t.separator = ','
	}
	if t.separator == 0 {
		if t.separator, err = t.findSeparator(text, from); err != nil {
			return err
		}
	}
	f.separator, f.report.ReadAs.Separator = t.separator, string(rune(t.separator))
	return f.readTable(ctx, t, chunks, t.firstRecords(t.dialect, text, from), in.fraction, seen)
}

// readTable finds the header among the first records, and reads the rows below it.
func (f *File) readTable(ctx context.Context, t *table, chunks *chunker, records []record, fraction func() float64, seen *survey) error {
	above, err := t.findHeader(records)
	if err != nil {
		return err
	}
	if err := t.checkNames(records[above:]); err != nil {
		return err
	}
	if f.roles, err = findRoles(f.options, t.names, t.headerLine, false); err != nil {
		return err
	}
	t.id, f.unnamed, f.report.ReadAs.HeaderLine = slices.Index(t.names, f.roles.id), t.unnamed, t.headerLine
	for _, name := range t.names {
		if seen.sawName(name); f.wants(name) && !f.roles.has(name) {
			seen.field(name).list = f.isList(name)
		}
	}
	if above > 0 {
		chunks.skip(records[above-1].end)
	} else {
		chunks.skip(records[0].start)
	}
	f.reportTitles(records[:above], t.headerLine, chunks.line)
	chunks.cut = t.cut
	newParser := func(s *textSlot) func(chunk) { return f.newTableParser(t, s).parse }
	return f.readText(ctx, chunks, &textFormat{newParser, t.interpret, fraction}, seen)
}

func (f *File) reportTitles(above []record, headerLine, firstRowLine int64) {
	for _, r := range above {
		if r.line != headerLine {
			f.report.skip(r.line, "a title")
		}
	}
	f.report.SkippedLines = cmp.Or(headerLine, firstRowLine) - 1
}

// isList reports whether a column's cells are lists.
func (f *File) isList(name string) bool {
	return !f.options.Long && !f.roles.has(name) && (f.known.Fields[name].Multi || slices.Contains(f.options.Multi, name))
}

// interpret trims each distinct text and empties those that mean missing.
func (t *table) interpret(c *column) {
	c.origins = resize(c.origins, len(c.Texts))
	for code, text := range c.Texts {
		from := strictCell
		if !t.options.Strict {
			if from = cell; text != "" && (!ordinary[text[0]] || !ordinary[text[len(text)-1]]) {
				text, from = t.tidy(text)
			}
		}
		if t.options.Nulls != nil && slices.Contains(t.options.Nulls, text) {
			text = ""
		}
		c.Texts[code], c.origins[code] = text, from
	}
}

// ordinary marks the bytes that no text that needs tidying starts or ends with.
var ordinary = func() (marks [256]bool) {
	for c := '!'; c < utf8.RuneSelf; c++ {
		marks[c] = c != '\\' && c != '='
	}
	return marks
}()

func (t *table) tidy(text string) (string, origin) {
	if t.sheet && text[0] == numberMark {
		return text[1:], sheetNumber
	}
	switch text = strings.TrimSpace(text); {
	case text == `\N`:
		return "", cell
	case len(text) > 3 && text[:2] == `="` && text[len(text)-1] == '"' && allDigits(text[2:len(text)-1]):
		return text[2 : len(text)-1], cell // How exports keep a spreadsheet from dropping digits.
	}
	return text, cell
}

// tableParser adds records to a slot.
type tableParser struct {
	*table
	scan    scanner
	slot    *textSlot
	columns []*columnBuilder // for each name; nil for one that is left out
	lists   []*listParser    // likewise, for those whose cells are lists
	digitID bool             // the previous row's id ended in a digit
}

func (f *File) newTableParser(t *table, slot *textSlot) *tableParser {
	p := &tableParser{table: t, slot: slot, columns: make([]*columnBuilder, len(t.names)), lists: make([]*listParser, len(t.names))}
	for i, name := range t.names {
		if !f.wants(name) {
			continue
		}
		p.columns[i] = &columnBuilder{name: name, list: f.isList(name)}
		if slot.columns = append(slot.columns, p.columns[i]); f.isList(name) {
			p.lists[i] = &listParser{into: p.columns[i], times: f.fixedType(name) == query.Timestamp}
		}
	}
	return p
}

func (p *tableParser) parse(part chunk) {
	p.scan = scanner{dialect: p.dialect, text: part.text, line: part.line, cells: p.scan.cells, unquoted: p.scan.unquoted}
	for p.digitID = true; p.scan.more(); {
		line, bad := p.scan.next()
		if bad == nil && !p.options.Strict && p.skips(line, part.last) {
			continue
		}
		if bad == nil && len(p.scan.cells) != len(p.names) {
			bad = p.fitWidth(line)
		}
		if bad == nil {
			bad = p.addRow(line)
		}
		if bad != nil {
			p.slot.abandonRow()
			p.slot.faults.add(bad)
		}
	}
}

// skips reports, and counts, a record that is no row.
func (p *tableParser) skips(line int64, lastChunk bool) bool {
	cells, reason := p.scan.cells, ""
	first := cells[0]
	switch {
	case len(first) > 0 && isDigit(first[0]) && !isDigit(p.names[0][0]):
		p.digitID = true
		return false
	case blank(cells):
	case p.repeatsHeader():
		reason = "the header again"
	case lastChunk && p.id >= 0 && p.isTotal():
		reason = "a total"
	default:
		p.digitID = p.id >= 0 && p.id < len(cells) && bytes.ContainsAny(cells[p.id], "0123456789")
		return false
	}
	p.slot.report.skip(line, reason)
	return true
}

func blank(cells [][]byte) bool {
	for _, text := range cells {
		if len(text) > 0 && ordinary[text[0]] || len(bytes.Trim(bytes.TrimSpace(text), "\x1a")) > 0 { // DOS ends a file with ^Z.
			return false
		}
	}
	return true
}

// repeatsHeader spots where two exports were joined.
func (p *tableParser) repeatsHeader() bool {
	if p.headerLine == 0 || len(p.scan.cells) < len(p.names) || len(p.names) == 1 && p.id < 0 {
		return false
	}
	for i, name := range p.names {
		if text := bytes.TrimPrefix(bytes.TrimSpace(p.scan.cells[i]), []byte("\ufeff")); string(text) != name && !(len(text) == 0 && slices.Contains(p.unnamed, name)) {
			return false
		}
	}
	return true
}

var totalWords = []string{"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计"}

// isTotal spots a last row that has a word for a total, and no id but that word.
func (p *tableParser) isTotal() bool {
	const longestTail = 64 << 10
	rest := p.scan.text[min(p.scan.at, len(p.scan.text)):]
	if !p.digitID || len(rest) > longestTail || len(bytes.TrimLeft(rest, " \t\r\n\""+string([]byte{p.separator, p.newline}))) > 0 {
		return false
	}
	label := slices.IndexFunc(p.scan.cells, func(text []byte) bool { return !blank([][]byte{text}) })
	word := strings.ToLower(strings.Trim(string(p.scan.cells[label]), " :："))
	return slices.Contains(totalWords, word) && (label == p.id || p.id >= len(p.scan.cells) || blank(p.scan.cells[p.id:p.id+1]))
}

// fitWidth gives the record as many cells as there are names, or says why it cannot.
func (p *tableParser) fitWidth(line int64) *Error {
	cells, width := p.scan.cells, len(p.names)
	source := "the header has"
	if p.options.Columns != nil {
		source = "columns names"
	}
	switch {
	case len(cells) < width && !p.sheet:
		return fault(CodeInvalidFile, line, "", "the row has %d cells, but %s %d; the first that it lacks is %s", len(cells), source, width, query.Excerpt(p.names[len(cells)]))
	case len(cells) > width && (!blank(cells[width:]) || !p.sheet && !slices.Contains(p.widths, len(cells))):
		if p.sheet {
			return fault(CodeInvalidFile, line, "", "the row has a value beyond the %d columns that %s", width, source)
		}
		return fault(CodeInvalidFile, line, "", "the row has %d cells, but %s %d; a cell that holds %q must be in quotes", len(cells), source, width, p.separator)
	}
	for len(cells) < width {
		cells = append(cells, nil)
	}
	p.scan.cells = cells[:width]
	return nil
}

func (p *tableParser) addRow(line int64) *Error {
	for i, text := range p.scan.cells {
		c := p.columns[i]
		switch {
		case c == nil:
			continue
		case len(text) == 0:
		case !c.list:
			c.add(text)
		default:
			if bad := p.lists[i].add(text, line); bad != nil {
				return bad
			}
		}
		c.endRow()
	}
	p.slot.endRow(line)
	return nil
}
