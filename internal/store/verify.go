package store

import "github.com/lattice-kv/lattice/internal/table"

// Inspect returns a store of tables that are open for reading alone, and its pin. It takes them
// over, even if it fails. It has none of the log's writes, and nothing may be applied to it.
func Inspect(cfg Config, tables *table.DB) (*Store, Pin, error) { return newStore(cfg, tables) }
