package builder

// Dialects lists every dialect.
func Dialects() []Dialect { return []Dialect{ClickHouse{}, Impala{}} }
