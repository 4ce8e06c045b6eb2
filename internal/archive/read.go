package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// ReadExport passes an export to a Loader. If it returns an error, the Loader has received only a part of the export.
func (s *Source) ReadExport(into Loader) error {
	r := &exportReader{source: s, into: into}
	if err := r.read(); err != nil {
		return s.Locate(err)
	}
	return nil
}

type exportReader struct {
	source *Source
	into   Loader
	table  Table // the one whose rows are being read
	rows   int64 // read so far, in all tables

	// These are reused for every row.
	cells  []json.RawMessage
	values []any
}

func (r *exportReader) read() error {
	if err := r.readHeader(); err != nil {
		return err
	}
	for r.source.decoder.More() {
		if r.source.nextIsList() {
			if err := r.readRow(); err != nil {
				return err
			}
			continue
		}
		var object struct { // It is one or the other.
			Table
			trailer
		}
		if err := r.source.decode(&object); err != nil {
			return err
		}
		if object.Rows != nil {
			return r.finish(*object.Rows)
		}
		r.table = object.Table
		if err := r.into.Table(r.table); err != nil {
			return err
		}
	}
	// The trailer is missing. Asking for a token gives the reason why there is nothing more.
	_, err := r.source.decoder.Token()
	return err
}

func (r *exportReader) readHeader() error {
	var header Header
	if err := r.source.decode(&header); err != nil {
		return err
	}
	if header.Export != exportName || header.Format < 1 {
		return errors.New("it is not an export of rsscloud")
	}
	return r.into.Start(header)
}

func (r *exportReader) readRow() error {
	if err := r.source.decode(&r.cells); err != nil {
		return err
	}
	r.rows++
	if err := r.loadCells(); err != nil {
		return fmt.Errorf("in table %q: %w", r.table.Name, err)
	}
	return nil
}

// loadCells parses the row that was just read, and passes it to the Loader.
func (r *exportReader) loadCells() error {
	if len(r.cells) != len(r.table.Columns) || len(r.cells) == 0 {
		return fmt.Errorf("a row has %d values for %d columns", len(r.cells), len(r.table.Columns))
	}
	r.values = r.values[:0]
	for i, cell := range r.cells {
		value, err := parseValue(cell)
		if err != nil {
			return fmt.Errorf("%s: %w", r.table.Columns[i], err)
		}
		r.values = append(r.values, value)
	}
	return r.into.Row(r.values)
}

func (r *exportReader) finish(rowsWritten int64) error {
	if rowsWritten != r.rows {
		return fmt.Errorf("the export was written with %d rows, and now has %d", rowsWritten, r.rows)
	}
	return r.source.expectEnd()
}

// parseValue turns one JSON value of a row into a value for Loader.Row.
func parseValue(cell json.RawMessage) (any, error) {
	switch cell[0] {
	case 'n':
		return nil, nil
	case '"':
		var text string
		err := json.Unmarshal(cell, &text)
		return text, err
	case '{':
		return parseBinary(cell)
	case '[', 't', 'f':
		return nil, errors.New("no column holds a list or a boolean")
	}
	if bytes.ContainsAny(cell, ".eE") {
		return json.Number(cell).Float64()
	}
	return json.Number(cell).Int64()
}

func parseBinary(cell json.RawMessage) (any, error) {
	var value binaryValue
	err := json.Unmarshal(cell, &value)
	switch {
	case err == nil && value.Blob != nil:
		return *value.Blob, nil
	case err == nil && value.Text != nil:
		return string(value.Text), nil
	}
	return nil, errors.New(`an object must hold "blob" or "text", in base64`)
}
