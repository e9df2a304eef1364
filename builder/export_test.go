package builder

var ClickHouseNumber = clickHouseNumber
