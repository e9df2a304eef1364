package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"github.com/duckdb/duckdb-go/v2"
)

// macros define those of Impala's functions that DuckDB lacks or defines otherwise.
var macros = map[string]string{
	"concat":             "(a, b) AS a || b, (a, b, c) AS a || b || c, (a, b, c, d) AS a || b || c || d, (a, b, c, d, e, f) AS a || b || c || d || e || f",
	"date_trunc":         "(unit, t) AS CASE WHEN unit = 'milliseconds' THEN make_timestamp(epoch_us(t) - (epoch_us(t) % 1000 + 1000) % 1000) END",
	"datediff":           "(later, earlier) AS CAST(later - earlier AS INTEGER)",
	"from_utc_timestamp": "(t, place) AS timezone(place, timezone('UTC', t))",
	"to_utc_timestamp":   "(t, place) AS timezone('UTC', timezone(place, t))",
	"is_inf":             "(x) AS coalesce(isinf(x), false)",
	"is_nan":             "(x) AS coalesce(isnan(x), false)",
	"length":             "(s) AS strlen(s)",
	"pmod":               "(a, b) AS (a % b + b) % b",
	"regexp_like":        "(s, pattern) AS regexp_matches(s, pattern)",
	"utc_to_unix_micros": "(t) AS epoch_us(t)",
}

func openEngine(ctx context.Context) (*sql.DB, error) {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&threads=1")
	if err != nil {
		return nil, err
	}
	for name, definition := range macros {
		if _, err := db.ExecContext(ctx, "CREATE MACRO impala_"+name+definition); err != nil {
			return nil, fmt.Errorf("defining %s: %w", name, err)
		}
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return db, duckdb.RegisterScalarUDF(conn, "murmur_hash", murmurHash{})
}

func execute(ctx context.Context, db *sql.DB, statement string) (*operation, error) {
	translated, err := translate(statement, func(table, column string) (isMap bool, err error) {
		const lookUp = "SELECT count(*) > 0 FROM duckdb_columns() WHERE table_name = ? AND column_name = ? AND data_type LIKE 'MAP(%'"
		err = db.QueryRowContext(ctx, lookUp, table, column).Scan(&isMap)
		return isMap, err
	})
	if err != nil {
		return nil, err
	}
	rows, err := db.QueryContext(ctx, translated)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	op := &operation{}
	if op.columns, err = rows.ColumnTypes(); err != nil {
		return nil, err
	}
	for rows.Next() {
		row, places := make([]any, len(op.columns)), make([]any, len(op.columns))
		for i := range row {
			places[i] = &row[i]
		}
		if err := rows.Scan(places...); err != nil {
			return nil, err
		}
		op.rows = append(op.rows, row)
	}
	if describes(statement) {
		for _, row := range op.rows {
			row[1] = impalaType(row[1].(string))
		}
	}
	return op, rows.Err()
}

// murmurHash is MurmurHash64A with seed 0, read as signed.
type murmurHash struct{}

func (murmurHash) Config() duckdb.ScalarFuncConfig {
	text, _ := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR) // Fails only for a nested type.
	integer, _ := duckdb.NewTypeInfo(duckdb.TYPE_BIGINT)
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{text}, ResultTypeInfo: integer}
}

func (murmurHash) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: func(values []driver.Value) (any, error) {
		const m, r = 0xc6a4a7935bd1e995, 47
		text := values[0].(string)
		h, word := uint64(len(text))*m, uint64(0)
		for i := range len(text) {
			if word |= uint64(text[i]) << (i % 8 * 8); i%8 == 7 {
				word *= m
				h, word = (h^(word^word>>r)*m)*m, 0
			}
		}
		if len(text)%8 != 0 {
			h = (h ^ word) * m
		}
		h = (h ^ h>>r) * m
		return int64(h ^ h>>r), nil
	}}
}
