package store

import (
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// A merge reads recent writes and the tables as one sequence of stored keys.
type merge struct {
	bounds recent.Bounds
	cursor recent.Cursor
	tables *table.Reader
	err    error

	// The next record of each side; a nil key is the end.
	recentKey, recentValue []byte
	tableKey               []byte
	tableUsed              bool // tableKey has been returned or replaced
}

// start finds the first record of each side.
func (m *merge) start() {
	if m.stepRecent(); m.err == nil {
		m.tableKey, m.err = m.tables.Scan(table.Span{Start: m.bounds.Start, End: m.bounds.End}, m.bounds.Reverse)
	}
}

// next returns a key and its stored value, which are valid until the next call. At
// the end, or after an error, the key is nil.
func (m *merge) next() (key, stored []byte) {
	key, stored, inTables := m.step()
	if inTables {
		stored, m.err = m.tables.Value()
	}
	if m.err != nil {
		return nil, nil
	}
	return key, stored
}

// step consumes whichever side comes first. It returns a recent record, or else
// the key that the tables' reader is at. At the end the key is nil.
func (m *merge) step() (key, stored []byte, inTables bool) {
	for m.err == nil {
		if m.tableUsed {
			m.tableKey, m.err = m.tables.Next()
			m.tableUsed = false
		}
		if m.err != nil || m.recentKey == nil && m.tableKey == nil {
			break
		}
		order := 1
		if m.tableKey == nil {
			order = -1
		} else if m.recentKey != nil {
			order = m.bounds.Compare(m.recentKey, m.tableKey)
		}

		if order <= 0 {
			key, stored, m.tableUsed = m.recentKey, m.recentValue, order == 0
			m.stepRecent()
			return key, stored, false
		}
		t, covered := m.cursor.Covering(m.tableKey)
		if !covered {
			m.tableUsed = true
			return m.tableKey, nil, true
		}
		m.tableKey, m.err = m.tables.Seek(m.bounds.Exit(t))
	}
	return nil, nil, false
}

func (m *merge) stepRecent() {
	m.recentKey, m.recentValue = m.cursor.Next()
	m.err = m.cursor.Err()
}
