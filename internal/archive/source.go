// Package archive reads and writes the files in which a cloud's data moves: rsscloud's own export, and the data file of
// the Node server. It reads them one record at a time, and depends on no particular database.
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

// maxValueSize is far above the size of the largest row. It keeps a damaged file from being read into memory whole.
const maxValueSize = 64 << 20

var newline = []byte("\n")

// A Source is a file to import, in any of the formats.
type Source struct {
	text    *bufio.Reader
	decoder *json.Decoder
	// These count what the decoder has read, which includes what is still in its buffer.
	bytesRead    int64
	newlinesRead int
}

// NewSource returns a Source that reads UTF-8, or the encoding that a byte order mark names.
func NewSource(r io.Reader) *Source {
	utf8Text := transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator))
	s := &Source{text: bufio.NewReaderSize(utf8Text, 64<<10)}
	s.decoder = json.NewDecoder(decoderInput{s})
	return s
}

var exportStart = regexp.MustCompile(`^\s*\{[^{}]*"export"\s*:`)

// IsExport reports whether the file is an export. Any other JSON can only be the Node server's file.
func (s *Source) IsExport() bool { return exportStart.Match(s.peekStart()) }

// IsDatabase reports whether the file is an SQLite database, as a backup is.
func (s *Source) IsDatabase() bool { return bytes.HasPrefix(s.peekStart(), []byte("SQLite format 3")) }

func (s *Source) peekStart() []byte {
	start, _ := s.text.Peek(512) // The decoder will meet the same error, and report it.
	return start
}

// A decoderInput is what a Source's decoder reads from. It counts bytes and lines, and limits the size of a value.
type decoderInput struct{ source *Source }

func (in decoderInput) Read(p []byte) (int, error) {
	s := in.source
	if s.bytesRead-s.decoder.InputOffset() > maxValueSize {
		return 0, fmt.Errorf("a value is longer than %d MiB", maxValueSize>>20)
	}
	n, err := s.text.Read(p)
	s.bytesRead += int64(n)
	s.newlinesRead += bytes.Count(p[:n], newline)
	return n, err
}

// Locate adds the line that the Source has reached to an error.
func (s *Source) Locate(err error) error {
	lastLineRead := 1 + s.newlinesRead
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: the file is cut short", lastLineRead)
	}
	// The JSON decoder would silently replace invalid UTF-8, and so spoil a URL or a secret.
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return fmt.Errorf("line %d: the file is not in UTF-8; save it as that", lastLineRead)
	}
	undecoded, _ := io.ReadAll(s.decoder.Buffered()) // Reading from memory cannot fail.
	line := lastLineRead - bytes.Count(undecoded, newline) + linesBeforeSyntaxError(err, undecoded)
	return fmt.Errorf("line %d: %w", line, err)
}

// linesBeforeSyntaxError returns how many lines of the undecoded text come before the place of err, if err is a syntax
// error. The decoder stops before a value that it cannot read, and the offset in its error leaves out what was read as
// tokens, so the value is parsed again to find the place.
func linesBeforeSyntaxError(err error, undecoded []byte) int {
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); !isSyntax {
		return 0
	}
	again, isSyntax := errors.AsType[*json.SyntaxError](json.Unmarshal(undecoded, new(json.RawMessage)))
	if !isSyntax || !strings.HasSuffix(err.Error(), again.Error()) {
		return 0
	}
	return bytes.Count(undecoded[:max(again.Offset-1, 0)], newline)
}

// decode reads the next value. If that has the wrong type, the error speaks of JSON's types and not of Go's.
func (s *Source) decode(into any) error {
	err := s.decoder.Decode(into)
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	if mismatch.Field != "" {
		return fmt.Errorf("%s can't be a JSON %s", mismatch.Field, mismatch.Value)
	}
	return fmt.Errorf("a JSON %s does not belong here", mismatch.Value)
}

// nextIsList reports whether the next value is a list. It must follow a call of the decoder's More, which skips white space.
func (s *Source) nextIsList() bool {
	var first [1]byte
	_, _ = s.decoder.Buffered().Read(first[:]) // Reading from memory cannot fail.
	return first[0] == '['
}

// eachMember reads an object. It calls readValue with the name of each member, to read that member's value.
func (s *Source) eachMember(readValue func(name string) error) error {
	return s.eachInside('{', "an object", func() error {
		token, err := s.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string) // The decoder allows nothing else here.
		return readValue(name)
	})
}

// eachElement reads a list. It calls readElement to read each element.
func (s *Source) eachElement(readElement func() error) error {
	return s.eachInside('[', "a list", readElement)
}

// eachInside reads an object or a list, and calls read for each thing inside. It treats null as empty.
func (s *Source) eachInside(opening json.Delim, what string, read func() error) error {
	token, err := s.decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("%s should start here", what)
	}
	for s.decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = s.decoder.Token() // This is the closing bracket.
	return err
}

// expectEnd returns an error if anything follows.
func (s *Source) expectEnd() error {
	_, err := s.decoder.Token()
	switch {
	case err == nil:
		return errors.New("there is more after the end of the data")
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}
