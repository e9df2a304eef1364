package ingest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"lasso/query"
)

// leaf is one physical column of a Parquet file.
type leaf struct {
	file         *parquet.File
	node, parent *parquet.Column
	element      byte // the definition level from which a list has an element, null or not

	pageLimit int // bytes

	native   query.Type // of the keys that decode gives; empty if it gives texts
	origin   origin
	unsigned bool
	decode   func(data encoding.Values, count int, into *decoded) // nil if every value is null
}

// decoded holds the values of a page or of a dictionary.
type decoded struct {
	keys    []int64
	texts   []string
	notUTF8 bool
}

func (d *decoded) reset() { *d = decoded{keys: d.keys[:0], texts: d.texts[:0]} }

// The keys of the floats that are no numbers.
const (
	nanKey      = math.MinInt64
	infinityKey = math.MaxInt64
)

func leavesOf(file *parquet.File, node *parquet.Column, element byte) (leaves []*leaf) {
	if node.Repeated() {
		element = byte(node.MaxDefinitionLevel())
	}
	if node.Leaf() {
		pageLimit := max(MinPageLimit, PageBudget/len(file.Metadata().Schema))
		return []*leaf{{file: file, node: node, element: element, pageLimit: pageLimit}}
	}
	for _, child := range node.Columns() {
		for _, l := range leavesOf(file, child, element) {
			if leaves = append(leaves, l); l.parent == nil {
				l.parent = node
			}
		}
	}
	return leaves
}

func (l *leaf) repeated() bool { return l.node.MaxRepetitionLevel() > 0 }

// describe notes the leaf's type, and reports whether its values must be surveyed too.
func (l *leaf) describe(e *evidence, fixed query.Type) bool {
	if e.native, e.list = l.native, l.repeated(); e.list {
		e.firstList = 1
	}
	return l.native == "" && l.decode != nil && (l.origin == numeral || fixed == query.Date || fixed == query.Timestamp)
}

// plainIDs reports whether the footer shows every value to be an integer id.
func (l *leaf) plainIDs() bool {
	return l.native == query.Integer && (l.unsigned || l.neverNegative())
}

// neverNegative reports whether each row group's bounds are known and have no sign bit.
func (l *leaf) neverNegative() bool {
	for _, group := range l.file.RowGroups() {
		least, most, ok := group.ColumnChunks()[l.node.Index()].(*parquet.FileColumnChunk).Bounds()
		if kind := least.Kind(); group.NumRows() > 0 && (!ok || kind == parquet.Int32 && least.Int32()|most.Int32() < 0 || kind == parquet.Int64 && least.Int64()|most.Int64() < 0 || kind != parquet.Int32 && kind != parquet.Int64) {
			return false
		}
	}
	return true
}

// chooseDecoder reports whether some tag type holds the leaf's values. With digits, a decimal is
// given digit for digit instead of as the nearest float.
func (l *leaf) chooseDecoder(zone *time.Location, isID, digits bool) bool {
	var logical format.LogicalTypeValue
	if annotation := l.node.Type().LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch t := logical.(type) {
	case *format.NullType:
	case *format.DateType:
		l.native, l.decode = query.Date, decodeIntegers
	case *format.TimestampType:
		l.native, l.decode = query.Timestamp, timestampDecoder(t, zone)
	case *format.DecimalType:
		l.chooseDecimal(t, digits)
	case *format.IntType:
		l.chooseInteger(t, isID)
	case *format.UUIDType:
		l.decode = textDecoder(func(b []byte) string { return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]) })
	case nil, *format.StringType, *format.EnumType, *format.JsonType:
		l.choosePhysical()
	default:
		return false
	}
	return true
}

func (l *leaf) choosePhysical() {
	switch l.node.Type().Kind() {
	case parquet.Boolean:
		l.native, l.decode = query.Boolean, decodeBooleans
	case parquet.Int32, parquet.Int64:
		l.native, l.decode = query.Integer, decodeIntegers
	case parquet.Int96:
		l.native, l.decode = query.Timestamp, decodeInt96
	case parquet.Float:
		l.native, l.decode = query.Number, decodeFloats
	case parquet.Double:
		l.native, l.decode = query.Number, decodeDoubles
	case parquet.ByteArray:
		l.decode = decodeStrings
	default: // ClickHouse pads a FixedString with zeros.
		l.decode = textDecoder(func(b []byte) string { return string(bytes.TrimRight(b, "\x00")) })
	}
}

func (l *leaf) chooseInteger(t *format.IntType, isID bool) {
	l.native, l.decode = query.Integer, decodeIntegers
	switch {
	case t.IsSigned:
	case t.BitWidth < 64:
		l.unsigned, l.decode = true, func(data encoding.Values, count int, into *decoded) {
			decodeIntegers(data, count, into)
			for i := range into.keys {
				into.keys[i] &= math.MaxUint32
			}
		}
	case isID || l.neverNegative():
		l.unsigned = true
	default: // Some may be too large for an integer.
		l.native, l.origin, l.decode = "", numeral, func(data encoding.Values, count int, into *decoded) {
			for _, n := range data.Int64()[:count] {
				into.texts = append(into.texts, strconv.FormatUint(uint64(n), 10))
			}
		}
	}
}

func (l *leaf) chooseDecimal(t *format.DecimalType, digits bool) {
	const int64Digits, exactPowers = 18, 22
	scale := int(min(max(0, t.Scale), 100))
	switch {
	case scale == 0 && t.Precision <= int64Digits:
		l.native, l.decode = query.Integer, func(data encoding.Values, count int, into *decoded) {
			eachUnscaled(data, count, func(n int64, _ *big.Int) { into.keys = append(into.keys, n) })
		}
	case scale == 0 || digits:
		l.origin, l.decode = numeral, func(data encoding.Values, count int, into *decoded) {
			eachUnscaled(data, count, func(n int64, long *big.Int) { into.texts = append(into.texts, decimalText(n, long, scale)) })
		}
	default:
		l.native, l.decode = query.Number, func(data encoding.Values, count int, into *decoded) {
			eachUnscaled(data, count, func(n int64, long *big.Int) {
				value := float64(n) / math.Pow10(scale)
				if long != nil || !exactInFloat(n) || scale > exactPowers {
					value, _ = strconv.ParseFloat(decimalText(n, long, scale), 64) // An overflow gives infinity, which is refused.
				}
				into.keys = append(into.keys, floatKey(value))
			})
		}
	}
}

// asWeights makes the leaf give Number keys, if its values are numbers.
func (l *leaf) asWeights() bool {
	if l.native == query.Number || l.decode == nil {
		return true
	}
	decode, numeric := l.decode, l.native == query.Integer || l.origin == numeral
	l.native, l.decode = query.Number, func(data encoding.Values, count int, into *decoded) {
		decode(data, count, into)
		for i, key := range into.keys {
			into.keys[i] = query.NumberKey(float64(key))
		}
		for _, text := range into.texts {
			weight, _ := strconv.ParseFloat(text, 64) // An overflow gives infinity, which is refused.
			into.keys = append(into.keys, floatKey(weight))
		}
		into.texts = into.texts[:0]
	}
	return numeric
}

func decodeIntegers(data encoding.Values, count int, into *decoded) {
	if data.Kind() == encoding.Int64 {
		into.keys = append(into.keys, data.Int64()[:count]...)
		return
	}
	into.keys = resize(into.keys, count)
	for i, n := range data.Int32()[:count] {
		into.keys[i] = int64(n)
	}
}

func decodeBooleans(data encoding.Values, count int, into *decoded) {
	if data.Kind() == encoding.Int32 {
		decodeIntegers(data, count, into)
		return
	}
	packed := data.Boolean()
	for i := range count {
		into.keys = append(into.keys, int64(packed[i/8]>>(i%8)&1))
	}
}

func floatKey(value float64) int64 {
	switch {
	case math.IsNaN(value):
		return nanKey
	case math.IsInf(value, 0):
		return infinityKey
	}
	return query.NumberKey(value)
}

func decodeDoubles(data encoding.Values, count int, into *decoded) {
	into.keys = resize(into.keys, count)
	for i, value := range data.Double()[:count] {
		into.keys[i] = floatKey(value)
	}
}

// decodeFloats reads a float32 by its shortest decimal: 0.9, not 0.8999999761581421.
func decodeFloats(data encoding.Values, count int, into *decoded) {
	type known struct {
		value float32
		key   int64
	}
	var recent [1024]known // Weights take few values.
	var digits [32]byte
	into.keys = resize(into.keys, count)
	for i, value := range data.Float()[:count] {
		slot := &recent[math.Float32bits(value)*0x9E3779B1>>22]
		if slot.value != value {
			shortest, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], float64(value), 'e', -1, 32)), 64) // It reads its own output.
			*slot = known{value, floatKey(shortest)}
		}
		into.keys[i] = slot.key
	}
}

func timestampDecoder(t *format.TimestampType, zone *time.Location) func(encoding.Values, int, *decoded) {
	perMilli := int64(time.Millisecond / t.Unit.Value.Duration())
	return func(data encoding.Values, count int, into *decoded) {
		decodeIntegers(data, count, into)
		for i, n := range into.keys {
			millis := n / perMilli
			if n%perMilli < 0 {
				millis--
			}
			if into.keys[i] = millis; !t.IsAdjustedToUTC {
				into.keys[i] = instantOf(millis, zone)
			}
		}
	}
}

// decodeInt96 reads nanoseconds of the day and a Julian day, in UTC.
func decodeInt96(data encoding.Values, count int, into *decoded) {
	const julianEpoch = 2440588
	for _, words := range data.Int96()[:count] {
		nanos := int64(words[1])<<32 | int64(words[0])
		into.keys = append(into.keys, (int64(int32(words[2]))-julianEpoch)*query.MillisPerDay+nanos/1e6)
	}
}

func decodeStrings(data encoding.Values, count int, into *decoded) {
	content, offsets := data.ByteArray()
	if count == 0 {
		return
	}
	all := string(content[:offsets[count]])
	into.notUTF8, into.texts = !utf8.ValidString(all[offsets[0]:]), resize(into.texts, count)
	for i := range into.texts {
		text := all[offsets[i]:offsets[i+1]]
		if into.texts[i] = text; text != "" && !utf8.RuneStart(text[0]) {
			into.notUTF8 = true
		}
	}
}

func textDecoder(spell func([]byte) string) func(encoding.Values, int, *decoded) {
	return func(data encoding.Values, count int, into *decoded) {
		eachBinary(data, count, func(value []byte) {
			text := spell(value)
			into.texts, into.notUTF8 = append(into.texts, text), into.notUTF8 || !utf8.ValidString(text)
		})
	}
}

func eachBinary(data encoding.Values, count int, visit func([]byte)) {
	if data.Kind() == encoding.ByteArray {
		content, offsets := data.ByteArray()
		for i := range count {
			visit(content[offsets[i]:offsets[i+1]])
		}
		return
	}
	content, size := data.FixedLenByteArray()
	for i := range count {
		visit(content[i*size : (i+1)*size])
	}
}

// eachUnscaled gives each decimal's digits as an int64 or, if they do not fit one, as long.
func eachUnscaled(data encoding.Values, count int, visit func(n int64, long *big.Int)) {
	if kind := data.Kind(); kind == encoding.Int32 || kind == encoding.Int64 {
		var integers decoded
		decodeIntegers(data, count, &integers)
		for _, n := range integers.keys {
			visit(n, nil)
		}
		return
	}
	eachBinary(data, count, func(value []byte) {
		sign := byte(0)
		if len(value) > 0 && value[0] >= 0x80 {
			sign = 0xff
		}
		for len(value) > 8 && value[0] == sign && value[1]&0x80 == sign&0x80 {
			value = value[1:]
		}
		if len(value) <= 8 {
			word := [8]byte{sign, sign, sign, sign, sign, sign, sign, sign}
			copy(word[8-len(value):], value)
			visit(int64(binary.BigEndian.Uint64(word[:])), nil)
			return
		}
		long := new(big.Int).SetBytes(value)
		if sign != 0 {
			long.Sub(long, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
		}
		visit(0, long)
	})
}

// decimalText spells a decimal without trailing zeros.
func decimalText(n int64, long *big.Int, scale int) string {
	text := strconv.FormatInt(n, 10)
	if long != nil {
		text = long.String()
	}
	digits, negative := strings.CutPrefix(text, "-")
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	return number{negative: negative, whole: digits[:point], fraction: strings.TrimRight(digits[point:], "0")}.String()
}
