// Package resilience holds the tests of a whole server under overload and under faults of its
// warehouse, its state store, its disk and its process, and of its backups and its logs.
package resilience
