package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"lasso/query"
)

// columnReader reads a top-level column, a block at a time.
type columnReader struct {
	*parquetColumn
	valuePages, weightPages *leafReader
	weights                 column
}

func newColumnReader(c *parquetColumn) *columnReader {
	return &columnReader{parquetColumn: c, valuePages: &leafReader{leaf: c.values}, weightPages: &leafReader{leaf: c.weight}}
}

func (r *columnReader) close() {
	r.valuePages.closeChunk()
	r.weightPages.closeChunk()
}

func (r *columnReader) read(c *column, lines []int64) error {
	c.name, c.native, c.unsigned, c.list = r.name, r.values.native, r.values.unsigned, r.values.repeated()
	if err := r.valuePages.read(c, lines); err != nil {
		return err
	}
	if r.values.origin != verbatim {
		c.origins = slices.Repeat([]origin{r.values.origin}, len(c.Texts))
	}
	if c.list {
		if err := r.readWeights(c, lines); err != nil {
			return err
		}
	}
	if r.valuePages.notUTF8 {
		if item := slices.IndexFunc(c.Codes, func(code uint32) bool { return !utf8.ValidString(c.Texts[code]) }); item >= 0 {
			return fault(CodeEncoding, lines[c.rowOf(item)], c.name, "the value is not UTF-8 text; ignore=%.80s leaves the column out", c.name)
		}
	}
	return checkKeys(c, lines)
}

// checkKeys takes NaN for missing, as data frames mean it, and refuses what the type cannot hold.
func checkKeys(c *column, lines []int64) error {
	if c.native == "" || c.native == query.Integer || len(c.Keys) == 0 {
		return nil
	}
	all := c.native.All()
	outside := func(key int64) bool { return key < all.Lo.Key || key > all.Hi.Key }
	if !slices.ContainsFunc(c.Keys, outside) {
		return nil
	}
	if c.native == query.Number {
		c.keep(func(item int) bool { return c.Keys[item] != nanKey })
	}
	if item := slices.IndexFunc(c.Keys, outside); item >= 0 {
		return fault(CodeInvalidValue, lines[c.rowOf(item)], c.name, "the %s is infinite or out of range", c.native)
	}
	return nil
}

// readWeights pairs each value with its weight. A null weight is 1.
func (r *columnReader) readWeights(c *column, lines []int64) error {
	c.Weights = resize(c.Weights, c.items())
	if r.weight == nil || r.weight.decode == nil {
		for i := range c.Weights {
			c.Weights[i] = 1
		}
		return nil
	}
	r.weights.Reset()
	r.weights.name, r.weights.native = r.name, query.Number
	if err := r.weightPages.read(&r.weights, lines); err != nil || r.values.decode == nil {
		return err
	}
	keys, nullValues, nullWeights := r.weights.Keys, r.valuePages.nulls, r.weightPages.nulls
	if len(keys)+len(nullWeights) != c.items()+len(nullValues) {
		return errors.New("a list has more values than weights, or fewer")
	}
	if len(nullValues)+len(nullWeights) > 0 {
		keys = alignWeights(keys, nullValues, nullWeights)
	}
	for item, key := range keys {
		if key == nanKey || key == infinityKey {
			return fault(CodeInvalidValue, lines[c.rowOf(item)], c.name, "a weight is not a finite number")
		}
		c.Weights[item] = query.KeyNumber(key)
	}
	return nil
}

// alignWeights gives one weight for each value that is not null.
func alignWeights(keys []int64, nullValues, nullWeights []int) (aligned []int64) {
	for element := range len(keys) + len(nullWeights) {
		key := query.NumberKey(1)
		if len(nullWeights) > 0 && nullWeights[0] == element {
			nullWeights = nullWeights[1:]
		} else {
			key, keys = keys[0], keys[1:]
		}
		if len(nullValues) > 0 && nullValues[0] == element {
			nullValues = nullValues[1:]
		} else {
			aligned = append(aligned, key)
		}
	}
	return aligned
}

// leafReader reads a leaf's pages through all the row groups.
type leafReader struct {
	*leaf
	group int // the next one
	pages parquet.Pages
	page  parquet.Page

	// What is left of the page.
	levels               int
	repeats, definitions []byte
	indexes              []int32 // into dictionary, if the page has one
	plainAt              int     // else into plain

	dictionary, plain decoded
	dictionaryOf      parquet.Dictionary
	textsAt           int   // where the block's Texts hold the dictionary, or -1
	nulls             []int // the places, among the block's list elements, of those that are null
	notUTF8           bool
}

func (r *leafReader) closeChunk() {
	if r.page != nil {
		parquet.Release(r.page)
	}
	if r.pages != nil {
		_ = r.pages.Close() // It only returns buffers.
	}
	r.page, r.pages, r.dictionaryOf = nil, nil, nil
}

// nextPage returns io.EOF after the last page of the last row group.
func (r *leafReader) nextPage() (err error) {
	for groups := r.file.RowGroups(); ; r.closeChunk() {
		if r.pages == nil {
			if r.group == len(groups) {
				return io.EOF
			}
			r.pages, r.group = groups[r.group].ColumnChunks()[r.node.Index()].Pages(), r.group+1
		}
		if r.page != nil {
			parquet.Release(r.page)
		}
		if r.page, err = r.pages.ReadPage(); err == nil {
			r.loadPage()
			return nil
		} else if r.page = nil; !errors.Is(err, io.EOF) {
			return err
		}
	}
}

func (r *leafReader) loadPage() {
	r.repeats, r.definitions, r.levels = r.page.RepetitionLevels(), r.page.DefinitionLevels(), int(r.page.NumValues())
	count, data := r.levels-int(r.page.NumNulls()), r.page.Data()
	dictionary := r.page.Dictionary()
	if r.indexes, r.plainAt = nil, 0; dictionary == nil {
		r.decodeInto(&r.plain, r.page, count)
		return
	}
	if r.indexes = data.Int32()[:count:count]; r.indexes == nil {
		r.indexes = []int32{}
	}
	if dictionary != r.dictionaryOf {
		r.dictionaryOf, r.textsAt = dictionary, -1
		r.decodeInto(&r.dictionary, dictionary.Page(), dictionary.Len())
	}
}

func (r *leafReader) decodeInto(into *decoded, page parquet.Page, count int) {
	*into = decoded{keys: into.keys[:0], texts: into.texts[:0]}
	if count > 0 {
		r.decode(page.Data(), count, into)
	}
	r.notUTF8 = r.notUTF8 || into.notUTF8
}

// read takes the next rows. A list may run on from one page into the next.
func (r *leafReader) read(c *column, lines []int64) error {
	c.Ends, r.nulls, r.textsAt = resize(c.Ends, len(lines)), r.nulls[:0], -1
	if r.decode == nil {
		clear(c.Ends)
		return nil
	}
	for rows, full := 0, false; !full; {
		if r.levels == 0 {
			if err := r.nextPage(); errors.Is(err, io.EOF) && rows == len(lines) {
				break
			} else if err != nil {
				return cmp.Or(notEOF(err), errors.New("a column has fewer rows than the footer says"))
			}
		}
		before := c.items()
		if !r.repeated() {
			rows = r.plainLevels(c.Ends, rows, before)
			full = rows == len(lines)
		} else if rows, full = r.listLevels(c.Ends, rows, before); rows > 0 {
			if first, end := c.Span(rows - 1); end-first > MaxItems {
				return tooManyItems(lines[rows-1], c.name)
			}
		}
		if rows > 0 {
			r.takeValues(c, int(c.Ends[rows-1])-before)
		}
	}
	return r.checkLists(c, lines)
}

func notEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (r *leafReader) checkLists(c *column, lines []int64) error {
	if c.items() <= MaxItems || !r.repeated() {
		return nil
	}
	previous := uint32(0)
	for row, end := range c.Ends {
		if end-previous > MaxItems {
			return tooManyItems(lines[row], c.name)
		}
		previous = end
	}
	return nil
}

// plainLevels fills ends from a row on, as far as the page goes, and returns the rows now filled.
func (r *leafReader) plainLevels(ends []uint32, row, items int) int {
	ends = ends[row:min(len(ends), row+r.levels)]
	r.levels -= len(ends)
	if r.definitions == nil {
		countFrom(ends, uint32(items)+1)
		return row + len(ends)
	}
	end := uint32(items)
	for i, defined := range r.definitions[:len(ends)] { // A top-level value's level is 0 or 1.
		end += uint32(defined & 1)
		ends[i] = end
	}
	r.definitions = r.definitions[len(ends):]
	return row + len(ends)
}

// listLevels does the same for lists, and reports whether it saw the start of a row past the last.
func (r *leafReader) listLevels(ends []uint32, rows, items int) (int, bool) {
	size, present := r.levels, byte(r.node.MaxDefinitionLevel())
	if rows+bytes.Count(r.repeats[:size], []byte{0}) > len(ends) {
		size = nthZero(r.repeats, len(ends)-rows)
	}
	repeats, definitions := r.repeats[:size], r.definitions[:size]
	for i, defined := range definitions {
		rows += int(repeats[i]&1 ^ 1)
		if defined >= r.element && defined != present {
			r.nulls = append(r.nulls, items+len(r.nulls))
		}
		items += (int(defined^present) - 1) >> 8 & 1 // 1 if they are equal, without a branch
		ends[rows-1] = uint32(items)
	}
	r.repeats, r.definitions, r.levels = r.repeats[size:], r.definitions[size:], r.levels-size
	return rows, r.levels > 0
}

// nthZero finds the zero that has n others before it.
func nthZero(levels []byte, n int) (at int) {
	for step := 4096; step > 0; step /= 64 {
		for at+step <= len(levels) {
			zeros := bytes.Count(levels[at:at+step], []byte{0})
			if zeros > n {
				break
			}
			at, n = at+step, n-zeros
		}
	}
	return at
}

// takeValues moves the page's next values into the column.
func (r *leafReader) takeValues(c *column, count int) {
	if r.indexes == nil {
		first, end := r.plainAt, r.plainAt+count
		if r.plainAt = end; r.native != "" {
			c.Keys = append(c.Keys, r.plain.keys[first:end]...)
			return
		}
		countFrom(extend(&c.Codes, count), uint32(len(c.Texts)))
		c.Texts = append(c.Texts, r.plain.texts[first:end]...)
		return
	}
	indexes := r.indexes[:count]
	r.indexes = r.indexes[count:]
	switch texts := r.dictionary.texts; {
	case r.native != "":
		keys, table := extend(&c.Keys, count), r.dictionary.keys
		for i, index := range indexes {
			keys[i] = table[index]
		}
	case r.textsAt < 0 && len(texts) > max(count, 1024): // The dictionary outweighs its use.
		countFrom(extend(&c.Codes, count), uint32(len(c.Texts)))
		for _, index := range indexes {
			c.Texts = append(c.Texts, texts[index])
		}
	default:
		if r.textsAt < 0 {
			r.textsAt, c.Texts = len(c.Texts), append(c.Texts, texts...)
		}
		codes, base := extend(&c.Codes, count), uint32(r.textsAt)
		for i, index := range indexes {
			codes[i] = base + uint32(index)
		}
	}
}

// extend lengthens a slice and returns the new part.
func extend[T any](slice *[]T, more int) []T {
	*slice = resize(*slice, len(*slice)+more)
	return (*slice)[len(*slice)-more:]
}
