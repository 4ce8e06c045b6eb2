package archive

import "time"

// An export is JSON with one value on each line: a Header, then each Table followed by its rows as lists, and then a
// trailer. docs/moving.md describes it for users.

// exportName is the value of Header.Export.
const exportName = "rsscloud"

// Sequences is the name of the table that holds the last id given out by each table that never reuses one. It comes last
// in an export, because filling the other tables changes those ids.
const Sequences = "sequences"

// A Header starts an export.
type Header struct {
	Export string    `json:"export"`
	Format int64     `json:"format"` // the number of the last migration that its tables have had
	Time   time.Time `json:"time"`
}

// A Table names the values of the rows that follow it.
type Table struct {
	Name    string   `json:"table"`
	Columns []string `json:"columns"`
}

// A trailer ends an export. Its count of the rows shows that the export is whole.
type trailer struct {
	Rows *int64 `json:"rows"`
}

// A binaryValue is a value that a JSON string cannot hold: a blob, or text that is not UTF-8, as a stranger's URL can be.
type binaryValue struct {
	Blob *[]byte `json:"blob,omitempty"`
	Text []byte  `json:"text,omitempty"`
}

// A Loader receives the contents of an export or of a database, in the order of an export.
type Loader interface {
	Start(Header) error
	Table(Table) error
	// Row receives a row of the last Table. Each value is nil, an int64, a float64, a string or a []byte. Row may overwrite
	// the slice, and must not keep it.
	Row(values []any) error
}
