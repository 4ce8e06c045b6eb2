package archive

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"unicode/utf8"
)

// Write writes a database's dump as an export.
func Write(ctx context.Context, to io.Writer, dump func(context.Context, Loader) error) error {
	buffer := bufio.NewWriterSize(to, 64<<10)
	w := &exportWriter{encoder: json.NewEncoder(buffer)}
	w.encoder.SetEscapeHTML(false)
	if err := dump(ctx, w); err != nil {
		return err
	}
	if err := w.encoder.Encode(trailer{Rows: &w.rows}); err != nil {
		return err
	}
	return buffer.Flush()
}

// An exportWriter is the Loader that writes an export.
type exportWriter struct {
	encoder *json.Encoder
	rows    int64
}

func (w *exportWriter) Start(h Header) error { return w.encoder.Encode(h) }

func (w *exportWriter) Table(t Table) error { return w.encoder.Encode(t) }

func (w *exportWriter) Row(values []any) error {
	for i, value := range values {
		switch v := value.(type) {
		case []byte:
			if v == nil {
				v = []byte{} // An empty blob must not be written as null.
			}
			values[i] = binaryValue{Blob: &v}
		case string:
			if !utf8.ValidString(v) {
				values[i] = binaryValue{Text: []byte(v)}
			}
		}
	}
	w.rows++
	return w.encoder.Encode(values)
}
