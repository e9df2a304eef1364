package main

import (
	"database/sql"
	"fmt"
	"reflect"
	"strings"
	"time"

	hs2 "github.com/beltran/gohive/hiveserver"
)

var typeIDs = map[string]hs2.TTypeId{
	"BOOLEAN": hs2.TTypeId_BOOLEAN_TYPE, "TINYINT": hs2.TTypeId_TINYINT_TYPE, "SMALLINT": hs2.TTypeId_SMALLINT_TYPE,
	"INTEGER": hs2.TTypeId_INT_TYPE, "BIGINT": hs2.TTypeId_BIGINT_TYPE, "FLOAT": hs2.TTypeId_FLOAT_TYPE, "DOUBLE": hs2.TTypeId_DOUBLE_TYPE,
	"DECIMAL": hs2.TTypeId_DECIMAL_TYPE, "HUGEINT": hs2.TTypeId_DECIMAL_TYPE, "DATE": hs2.TTypeId_DATE_TYPE, "TIMESTAMP": hs2.TTypeId_TIMESTAMP_TYPE,
}

func typeOf(column *sql.ColumnType) hs2.TTypeId {
	family, _, _ := strings.Cut(column.DatabaseTypeName(), "(")
	if id, ok := typeIDs[family]; ok {
		return id
	}
	return hs2.TTypeId_STRING_TYPE
}

// encode sends a column as Impala does: integers at their own width, and decimals and times as text.
func encode(id hs2.TTypeId, rows [][]any, column int) *hs2.TColumn {
	nulls := make([]byte, (len(rows)+7)/8)
	for i, row := range rows {
		if row[column] == nil {
			nulls[i/8] |= 1 << (i % 8)
		}
	}
	switch id {
	case hs2.TTypeId_BOOLEAN_TYPE:
		return &hs2.TColumn{BoolVal: &hs2.TBoolColumn{Nulls: nulls, Values: cells(rows, column, as[bool])}}
	case hs2.TTypeId_TINYINT_TYPE:
		return &hs2.TColumn{ByteVal: &hs2.TByteColumn{Nulls: nulls, Values: cells(rows, column, as[int8])}}
	case hs2.TTypeId_SMALLINT_TYPE:
		return &hs2.TColumn{I16Val: &hs2.TI16Column{Nulls: nulls, Values: cells(rows, column, as[int16])}}
	case hs2.TTypeId_INT_TYPE:
		return &hs2.TColumn{I32Val: &hs2.TI32Column{Nulls: nulls, Values: cells(rows, column, as[int32])}}
	case hs2.TTypeId_BIGINT_TYPE:
		return &hs2.TColumn{I64Val: &hs2.TI64Column{Nulls: nulls, Values: cells(rows, column, as[int64])}}
	case hs2.TTypeId_FLOAT_TYPE, hs2.TTypeId_DOUBLE_TYPE:
		return &hs2.TColumn{DoubleVal: &hs2.TDoubleColumn{Nulls: nulls, Values: cells(rows, column, func(cell any) float64 { return reflect.ValueOf(cell).Float() })}}
	}
	return &hs2.TColumn{StringVal: &hs2.TStringColumn{Nulls: nulls, Values: cells(rows, column, func(cell any) string { return spell(id, cell) })}}
}

func as[T any](cell any) T { return cell.(T) }

func cells[T any](rows [][]any, column int, read func(any) T) []T {
	values := make([]T, len(rows))
	for i, row := range rows {
		if row[column] != nil {
			values[i] = read(row[column])
		}
	}
	return values
}

func spell(id hs2.TTypeId, cell any) string {
	switch id {
	case hs2.TTypeId_DATE_TYPE:
		return cell.(time.Time).Format(time.DateOnly)
	case hs2.TTypeId_TIMESTAMP_TYPE:
		return strings.TrimSuffix(cell.(time.Time).Format("2006-01-02 15:04:05.000000000"), ".000000000")
	}
	return fmt.Sprint(cell)
}
