// Package archive reads and writes the files in which a cloud's data moves: its own export, and the Node server's data
// file. It reads them a record at a time, and knows no database.
package archive

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRecord is far above the largest row, and keeps a damaged file from being read into memory whole.
const maxRecord = 64 << 20

// A Source is a file in any of the formats.
type Source struct {
	text     *bufio.Reader
	decoder  *json.Decoder
	read     int64
	newlines int
}

// NewSource reads UTF-8, or the encoding that a byte order mark names.
func NewSource(r io.Reader) *Source {
	s := &Source{text: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator)), 64<<10)}
	s.decoder = json.NewDecoder((*counted)(s))
	return s
}

var exportStart = regexp.MustCompile(`^\s*\{[^{}]*"export"\s*:`)

// IsExport tells an export from what can only be the Node server's file.
func (s *Source) IsExport() bool { return exportStart.Match(s.start()) }

// IsDatabase reports whether the file is SQLite's, as a backup is.
func (s *Source) IsDatabase() bool { return bytes.HasPrefix(s.start(), []byte("SQLite format 3")) }

func (s *Source) start() []byte {
	start, _ := s.text.Peek(512) // the decoder meets the error in its turn
	return start
}

// counted is a Source as its decoder reads it.
type counted Source

func (c *counted) Read(p []byte) (int, error) {
	if c.read-c.decoder.InputOffset() > maxRecord {
		return 0, fmt.Errorf("a value is longer than %d MiB", maxRecord>>20)
	}
	n, err := c.text.Read(p)
	c.read += int64(n)
	c.newlines += bytes.Count(p[:n], newline)
	return n, err
}

var newline = []byte("\n")

// Locate adds the line that the Source has reached to an error.
func (s *Source) Locate(err error) error {
	unread, _ := io.ReadAll(s.decoder.Buffered()) // from memory
	line := 1 + s.newlines - bytes.Count(unread, newline)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: the file is cut short", 1+s.newlines)
	}
	if errors.Is(err, encoding.ErrInvalidUTF8) { // which JSON's decoder would replace, and so spoil a URL or a secret
		return fmt.Errorf("line %d: the file is not in UTF-8; save it as that", 1+s.newlines)
	}
	// The decoder stops before a value that it can't read, and its offsets leave out the tokens.
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(unread, new(json.RawMessage))); ok && strings.HasSuffix(err.Error(), syntax.Error()) {
			line += bytes.Count(unread[:max(syntax.Offset-1, 0)], newline)
		}
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// decode reads the next value, and words a mismatch in JSON's terms.
func (s *Source) decode(into any) error {
	err := s.decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%s can't be a JSON %s", wrong.Field, wrong.Value)
	} else if ok {
		return fmt.Errorf("a JSON %s does not belong here", wrong.Value)
	}
	return err
}

// end makes sure that nothing follows.
func (s *Source) end() error {
	_, err := s.decoder.Token()
	switch {
	case err == nil:
		return errors.New("there is more after the end of the data")
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}
