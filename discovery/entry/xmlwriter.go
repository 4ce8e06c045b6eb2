package entry

import (
	"time"
	"unicode/utf8"
)

// An xmlWriter appends XML to a buffer.
type xmlWriter []byte

// raw writes markup as it is.
func (w *xmlWriter) raw(markup string) { *w = append(*w, markup...) }

// element writes an element, unless its text is empty.
func (w *xmlWriter) element(name, text string) {
	if text != "" {
		w.textBetween("<"+name+">", text, "</"+name+">")
	}
}

// date writes an element that holds a time, unless the time is zero.
func (w *xmlWriter) date(name string, t time.Time) {
	if !t.IsZero() {
		w.requiredDate(name, t)
	}
}

func (w *xmlWriter) requiredDate(name string, t time.Time) {
	w.raw("<" + name + ">")
	*w = t.UTC().AppendFormat(*w, time.RFC3339)
	w.raw("</" + name + ">")
}

// dateAttr writes an attribute that holds a time, unless the time is zero.
func (w *xmlWriter) dateAttr(name string, t time.Time) {
	if !t.IsZero() {
		w.attr(name, t.UTC().Format(time.RFC3339))
	}
}

// extension writes an element of another namespace, unless its text is empty. xmlns declares the element's prefix.
func (w *xmlWriter) extension(name, xmlns, text string) {
	if text != "" {
		w.raw("<" + name)
		w.raw(xmlns)
		w.textBetween(">", text, "</"+name+">")
	}
}

// attr writes an attribute, unless its value is empty.
func (w *xmlWriter) attr(name, value string) {
	if value != "" {
		w.textBetween(" "+name+`="`, value, `"`)
	}
}

// textBetween writes text, escaped, between two pieces of markup.
func (w *xmlWriter) textBetween(before, text, after string) {
	out := append(*w, before...)
	copied := 0
	for i, c := range text {
		if c > '>' && c < utf8.RuneError { // Most characters are in this range, and none of them needs an escape.
			continue
		}
		escape := xmlEscape(c)
		if escape == "" {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		out = append(out, text[copied:i]...)
		out = append(out, escape...)
		copied = i + size
	}
	out = append(out, text[copied:]...)
	out = append(out, after...)
	*w = out
}

// xmlEscape returns what to write in place of c, or "" if c can be written as it is. Characters that XML 1.0 forbids,
// and bytes that are not UTF-8, become U+FFFD.
func xmlEscape(c rune) string {
	switch c {
	case '<':
		return "&lt;"
	case '>':
		return "&gt;"
	case '&':
		return "&amp;"
	case '"':
		return "&#34;"
	case '\t':
		return "&#9;"
	case '\n':
		return "&#10;"
	case '\r':
		return "&#13;"
	case utf8.RuneError, 0xFFFE, 0xFFFF:
		return "\uFFFD"
	}
	if c < ' ' {
		return "\uFFFD"
	}
	return ""
}
