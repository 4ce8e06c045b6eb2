package feed

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Validate returns why the document is not fit to be published, or nil if it is. Scan tolerates all of these faults in
// the feeds that others serve.
func (d Document) Validate() error {
	switch {
	case d.Kind == None:
		return errors.New("it is not RSS, Atom or JSON Feed")
	case !utf8.Valid(d.text):
		return errors.New("it is not valid UTF-8; name its encoding in its XML declaration or in Content-Type")
	case d.Kind == JSON:
		return d.jsonFault()
	default:
		return d.xmlFault()
	}
}

func (d Document) jsonFault() error {
	if err := json.Unmarshal(d.text, &ignoredValue{}); err != nil {
		return fmt.Errorf("its JSON is broken: %w", err)
	}
	return nil
}

func (d Document) xmlFault() error {
	w := newWalker(d.text, d.layout.start, false)
	for w.next() {
		if w.endedInside {
			return fmt.Errorf("it is cut short or broken: a <%s> is never closed", w.shortNameOf(&w.child.tag))
		}
	}
	if w.rootEnd == 0 {
		return fmt.Errorf("it is cut short or broken: its <%s> is never closed", w.shortNameOf(&w.root))
	}
	if d.Kind == RSS && !w.hasChannel() {
		return errors.New("it has no <channel>")
	}
	return nil
}

// shortNameOf returns a tag's name, cut to a length that suits an error message.
func (l *lexer) shortNameOf(t *token) string {
	name := l.nameOf(t)
	return validString(name[:min(len(name), 64)])
}
