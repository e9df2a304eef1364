// Package migrations holds the state store's schema, as goose migrations in the SQL that SQLite,
// MySQL, MariaDB and TiDB all accept. Warehouse tables need none: each is written once, and the
// catalogue records its layout.
package migrations

import (
	"embed"
	"io/fs"
)

//go:embed state/*.sql
var files embed.FS

// State returns the state store's migrations.
func State() (fs.FS, error) { return fs.Sub(files, "state") }
