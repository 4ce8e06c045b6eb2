package entry

import (
	"strconv"
	"time"
	"unicode/utf8"
)

// A jsonWriter appends JSON to a buffer. It writes straight from the entries, whereas encoding/json would need a copy of
// each entry in the shape of the output.
type jsonWriter []byte

// raw writes JSON syntax as it is.
func (w *jsonWriter) raw(syntax string) { *w = append(*w, syntax...) }

// comma writes the comma before a member or an array's value, unless that is the first in its object or array.
func (w *jsonWriter) comma() {
	last := (*w)[len(*w)-1]
	if last != '{' && last != '[' {
		w.raw(",")
	}
}

// key starts a member of an object. The name must need no escaping.
func (w *jsonWriter) key(name string) {
	w.comma()
	out := append(*w, '"')
	out = append(out, name...)
	out = append(out, `":`...)
	*w = out
}

// openObject starts a member whose value is an object.
func (w *jsonWriter) openObject(name string) {
	w.key(name)
	w.raw("{")
}

// openArray starts a member whose value is an array.
func (w *jsonWriter) openArray(name string) {
	w.key(name)
	w.raw("[")
}

// requiredText writes a member whose value is a string, even if the string is empty.
func (w *jsonWriter) requiredText(name, value string) {
	w.key(name)
	w.quote(value)
}

// text writes a member whose value is a string, unless the string is empty.
func (w *jsonWriter) text(name, value string) {
	if value != "" {
		w.requiredText(name, value)
	}
}

// number writes a member whose value is a number, unless the number is zero.
func (w *jsonWriter) number(name string, n int64) {
	if n != 0 {
		w.key(name)
		*w = strconv.AppendInt(*w, n, 10)
	}
}

// unixTime writes a member whose value is a time in seconds since 1970, unless the time is zero.
func (w *jsonWriter) unixTime(name string, t time.Time) {
	if !t.IsZero() {
		w.key(name)
		*w = strconv.AppendInt(*w, t.Unix(), 10)
	}
}

func (w *jsonWriter) float(n float64) { *w = strconv.AppendFloat(*w, n, 'f', -1, 64) }

// quote writes a string (RFC 8259 section 7). Each byte that is not UTF-8 becomes U+FFFD.
func (w *jsonWriter) quote(text string) {
	const hexDigits = "0123456789abcdef"
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	out := append(*w, '"')
	copied := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out = append(out, text[copied:i]...)
		copied = i + 1
		switch {
		case c == '\n':
			out = append(out, `\n`...)
		case c < ' ':
			out = append(out, `\u00`...)
			out = append(out, hexDigits[c>>4], hexDigits[c&0xF])
		default:
			out = append(out, '\\', c)
		}
	}
	out = append(out, text[copied:]...)
	out = append(out, '"')
	*w = out
}
