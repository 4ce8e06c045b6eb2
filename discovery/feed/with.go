package feed

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"
)

// A layout says where the parts of a feed stand.
type layout struct {
	start  start
	broken bool
	end    int    // after the root element
	runs   []span // of entries with only white space between them
	// The first run gives way to the new entries. These go around them, to open up a parent such as <channel/>.
	before, after string

	items span // in a JSON Feed, from the end of that key to the end of its value
}

func (l *layout) addEntry(text []byte, entry span) {
	if n := len(l.runs) - 1; n >= 0 && blank(text[l.runs[n].end:entry.start]) {
		l.runs[n].end = entry.end
		return
	}
	l.runs = append(l.runs, entry)
}

// finish notes the feed's end, and makes a place for entries if it has none.
func (l *layout) finish(w *walker) {
	if l.end = w.rootEnd; l.end == 0 {
		l.end = len(w.text)
	}
	switch {
	case len(l.runs) > 0:
	case w.parent.kind == emptyTag:
		l.runs = []span{{w.parent.end - len("/>"), w.parent.end}}
		l.before, l.after = ">", "</"+string(w.nameOf(&w.parent))+">"
	default:
		at := max(w.parent.end, w.parentEnd)
		l.runs = []span{{at, at}}
	}
}

// With returns the RSS or Atom document with these entries in place of its own, in UTF-8, and its true Content-Type.
// Feed-level elements stay wherever they stand; stray output around the document goes. For other kinds it returns nothing.
func (d Document) With(entries [][]byte) (body []byte, contentType string) {
	if d.Kind != RSS && d.Kind != Atom {
		return nil, ""
	}
	l := d.layout
	parts := make([][]byte, 0, len(entries)+len(l.runs)+4)
	at := l.start.prolog
	parts = append(parts, []byte(declaration))
	for i, run := range l.runs {
		parts = append(parts, d.text[at:run.start])
		if i == 0 {
			parts = append(parts, []byte(l.before))
			parts = append(parts, entries...)
			parts = append(parts, []byte(l.after))
		}
		at = run.end
	}
	body = bytes.Join(append(parts, d.text[at:l.end]), nil)
	if !utf8.Valid(body) {
		body = bytes.ToValidUTF8(body, []byte(replacement))
	}
	return body, xmlType(d.Kind)
}

// Declaring returns the document with those of another's namespace prefixes that it lacks, so that it can take that
// one's entries.
func (d Document) Declaring(other Document) Document {
	if d.Kind != other.Kind || d.Kind != RSS && d.Kind != Atom {
		return d
	}
	declared := map[string]bool{}
	root, _ := d.declarations(declared)
	_, missing := other.declarations(declared)
	if len(missing) == 0 {
		return d
	}
	return Scan(slices.Concat(d.text[:root], missing, d.text[root:]), xmlType(d.Kind))
}

// declarations returns where the root's attributes start, and as attributes the prefixes of the root and the channel
// that were not yet among those declared.
func (d Document) declarations(declared map[string]bool) (at int, added []byte) {
	w := newWalker(d.text, d.layout.start, d.layout.broken)
	w.next()
	outer := []attrs{w.attrsOf(&w.root)}
	if w.hasChannel() {
		outer = slices.Insert(outer, 0, w.attrsOf(&w.channel))
	}
	for _, a := range outer {
		for name, value, rest := a.cut(); len(name) > 0 && len(declared) < maxTags; name, value, rest = rest.cut() {
			if bytes.HasPrefix(name, []byte("xmlns:")) && !declared[string(name)] {
				declared[string(name)] = true
				added = fmt.Appendf(added, ` %s="%s"`, name, bytes.ReplaceAll(value, []byte(`"`), []byte("&quot;")))
			}
		}
	}
	return w.root.start + len("<") + len(w.nameOf(&w.root)), added
}
