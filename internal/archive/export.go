package archive

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"
)

// An export is JSON, one value a line: a Header; then each Table, followed by its rows as lists; then a trailer.
// A value in a row is nil, an int64, a float64, a string or a []byte. docs/moving.md describes the format.

const exportName = "rsscloud"

// A Header starts an export.
type Header struct {
	Export string    `json:"export"`
	Format int64     `json:"format"` // the number of the last migration of its tables
	Time   time.Time `json:"time"`
}

// A Table names the values of the rows that follow it.
type Table struct {
	Name    string   `json:"table"`
	Columns []string `json:"columns"`
}

// A trailer shows that an export is whole.
type trailer struct {
	Rows *int64 `json:"rows"`
}

// A binary is a value that a JSON string can't hold: a blob, or text that is not UTF-8, as a stranger's URL can be.
type binary struct {
	Blob *[]byte `json:"blob,omitempty"`
	Text []byte  `json:"text,omitempty"`
}

// Write writes what a database dumps as an export.
func Write(ctx context.Context, to io.Writer, dump func(context.Context, Loader) error) error {
	w := &writer{buffer: bufio.NewWriterSize(to, 64<<10)}
	w.encoder = json.NewEncoder(w.buffer)
	w.encoder.SetEscapeHTML(false)
	if err := dump(ctx, w); err != nil {
		return err
	}
	return errors.Join(w.encoder.Encode(trailer{&w.rows}), w.buffer.Flush())
}

type writer struct {
	buffer  *bufio.Writer
	encoder *json.Encoder
	rows    int64
}

func (w *writer) Start(h Header) error { return w.encoder.Encode(h) }

func (w *writer) Table(t Table) error { return w.encoder.Encode(t) }

func (w *writer) Row(values []any) error {
	for i, value := range values {
		switch v := value.(type) {
		case []byte:
			v = append([]byte{}, v...) // an empty blob is not null
			values[i] = binary{Blob: &v}
		case string:
			if !utf8.ValidString(v) {
				values[i] = binary{Text: []byte(v)}
			}
		}
	}
	w.rows++
	return w.encoder.Encode(values)
}

// A Loader takes in an export. Row may spoil its values.
type Loader interface {
	Start(Header) error
	Table(Table) error
	Row(values []any) error
}

// ReadExport passes an export to a Loader. Unless it returns nil, the Loader has been given only a part of it.
func (s *Source) ReadExport(into Loader) error {
	if err := s.readExport(into); err != nil {
		return s.Locate(err)
	}
	return nil
}

func (s *Source) readExport(into Loader) error {
	var header Header
	if err := s.decode(&header); err != nil {
		return err
	} else if header.Export != exportName || header.Format < 1 {
		return errors.New("it is not an export of rsscloud")
	}
	if err := into.Start(header); err != nil {
		return err
	}
	var (
		table  Table
		rows   int64
		cells  []json.RawMessage
		values []any
	)
	for s.decoder.More() {
		if s.nextIsList() {
			if err := s.decode(&cells); err != nil {
				return err
			}
			var err error
			if values, err = parseRow(values[:0], table, cells); err == nil {
				err = into.Row(values)
			}
			if rows++; err != nil {
				return fmt.Errorf("in table %q: %w", table.Name, err)
			}
			continue
		}
		var next struct {
			Table
			trailer
		}
		if err := s.decode(&next); err != nil {
			return err
		}
		if next.Rows != nil && *next.Rows != rows {
			return fmt.Errorf("the export was written with %d rows, and now has %d", *next.Rows, rows)
		} else if next.Rows != nil {
			return s.end()
		}
		table = next.Table
		if err := into.Table(table); err != nil {
			return err
		}
	}
	_, err := s.decoder.Token() // says why there is no more
	return err
}

// nextIsList follows a call to More, which has passed any white space.
func (s *Source) nextIsList() bool {
	var first [1]byte
	_, _ = s.decoder.Buffered().Read(first[:]) // from memory
	return first[0] == '['
}

func parseRow(values []any, table Table, cells []json.RawMessage) ([]any, error) {
	if len(cells) != len(table.Columns) || len(cells) == 0 {
		return nil, fmt.Errorf("a row has %d values for %d columns", len(cells), len(table.Columns))
	}
	for i, cell := range cells {
		value, err := parseValue(cell)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", table.Columns[i], err)
		}
		values = append(values, value)
	}
	return values, nil
}

func parseValue(cell json.RawMessage) (any, error) {
	switch cell[0] {
	case 'n':
		return nil, nil
	case '"':
		var text string
		err := json.Unmarshal(cell, &text)
		return text, err
	case '{':
		var b binary
		if err := json.Unmarshal(cell, &b); err != nil || b.Blob == nil && b.Text == nil {
			return nil, errors.New(`an object must hold "blob" or "text", in base64`)
		} else if b.Blob != nil {
			return *b.Blob, nil
		}
		return string(b.Text), nil
	case '[', 't', 'f':
		return nil, errors.New("no column holds a list or a boolean")
	}
	if bytes.ContainsAny(cell, ".eE") {
		return json.Number(cell).Float64()
	}
	return json.Number(cell).Int64()
}
