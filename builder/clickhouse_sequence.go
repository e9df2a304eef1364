package builder

import (
	"fmt"
	"math/bits"
	"slices"
)

// Sequence implements Dialect. From each event at one end of the sequence, an ASOF join takes the
// nearest event that fits the next step. It is several times faster than windowFunnel, which sorts
// every id's events, and unlike a plain join it never pairs each of an id's events with every other.
func (ClickHouse) Sequence(marks string, tables []Table, within int64) string {
	order := make([]int, len(tables))
	for i := range order {
		order[i] = i + 1
	}
	backwards, sieved := planSequence(tables)
	precedes, towardsStart := "<", "- 1"
	if backwards {
		slices.Reverse(order)
		precedes, towardsStart = ">", "+ 1"
	}
	with, sieve := "marks AS ("+marks+")", ""
	if sieved {
		// Time is cut into cells no shorter than the window, so a chain stays in two neighbouring ones.
		// A collision of hashes only lets one more event through.
		cell := fmt.Sprintf("cityHash64(id) + toUInt64(bitShiftRight(ms, %d))", bits.Len64(uint64(within)))
		with += fmt.Sprintf(", starts AS (SELECT toUInt32(%s) FROM marks WHERE %s = 1)", cell, stepName(order[0]))
		sieve = fmt.Sprintf(" AND (toUInt32(%s) IN starts OR toUInt32(%[1]s %s) IN starts)", cell, towardsStart)
	}
	from := fmt.Sprintf("(SELECT id, ms FROM marks WHERE %s = 1) AS s%d", stepName(order[0]), order[0])
	for i, step := range order[1:] {
		from += fmt.Sprintf(" ASOF JOIN (SELECT id, ms FROM marks WHERE %s = 1%s) AS s%d ON s%d.id = s%[3]d.id AND s%[5]d.ms %s s%[3]d.ms",
			stepName(step), sieve, step, order[0], order[i], precedes)
	}
	return fmt.Sprintf("SELECT DISTINCT id FROM (WITH %s SELECT s1.id AS id FROM %s WHERE s%d.ms - s1.ms <= %d)", with, from, len(tables), within)
}

// planSequence picks the end to start from, and whether to sieve the other steps for events near a
// start. A join holds those steps in memory, at several times the cost for each event of streaming
// the starts past them. So the sieve pays unless the first step far outnumbers the last already.
func planSequence(tables []Table) (backwards, sieved bool) {
	const lopsided = 4
	first, last := tables[0].Rows, tables[len(tables)-1].Rows
	// An attached table's size is unknown, and a cluster would have to send the sieve to each shard.
	if first > lopsided*last || slices.ContainsFunc(tables, func(t Table) bool { return !t.Managed || t.Distributed }) {
		return false, false
	}
	return first > last, true
}
