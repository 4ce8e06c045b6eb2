// Package xmltree reads the small documents of XML-RPC and SOAP into a tree of bounded size, and escapes their text.
package xmltree

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"rsscloud/discovery/feed"
)

// Both limits are several times what the largest real call, a registration of 1,000 URLs, needs.
const (
	maxDepth    = 32
	maxElements = 10_000
)

// An Element is one XML element. A nil *Element stands for one that is absent, so look-ups can be chained.
type Element struct {
	Name     xml.Name
	Attrs    []xml.Attr
	Children []*Element
	text     []byte
}

// Parse returns the root of a document, which it decodes as feed.Text does. contentType may be empty. Entities that a
// document declares are never expanded.
func Parse(document []byte, contentType string) (*Element, error) {
	decoder := xml.NewDecoder(bytes.NewReader(feed.ToUTF8(document, contentType)))
	// The text is in UTF-8 by now, whatever its declaration says.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return buildTree(decoder)
}

// buildTree reads up to the end of the root element, and ignores whatever follows it.
func buildTree(decoder *xml.Decoder) (*Element, error) {
	// open holds the elements that have started and not ended, above a placeholder for the root's parent.
	open := make([]*Element, 1, maxDepth+1)
	open[0] = &Element{}
	elements := 0
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("there is no XML element")
		}
		if err != nil {
			return nil, err
		}
		current := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, fmt.Errorf("elements are nested more than %d deep", maxDepth)
			}
			elements++
			if elements > maxElements {
				return nil, fmt.Errorf("there are more than %d elements", maxElements)
			}
			child := &Element{Name: token.Name, Attrs: token.Attr}
			current.Children = append(current.Children, child)
			open = append(open, child)
		case xml.CharData:
			if len(current.Children) == 0 {
				current.text = append(current.text, token...)
			}
		case xml.EndElement:
			open = open[:len(open)-1]
			if len(open) == 1 {
				return current, nil
			}
		}
	}
}

// Is reports whether the element has this local name, in any letter case.
func (e *Element) Is(name string) bool { return e != nil && strings.EqualFold(e.Name.Local, name) }

// Child returns the first child with this local name.
func (e *Element) Child(name string) *Element {
	for _, child := range e.All() {
		if child.Is(name) {
			return child
		}
	}
	return nil
}

// First returns the first child.
func (e *Element) First() *Element {
	if len(e.All()) == 0 {
		return nil
	}
	return e.Children[0]
}

// All returns the children.
func (e *Element) All() []*Element {
	if e == nil {
		return nil
	}
	return e.Children
}

// Text returns the text of an element that has no children, without the white space around it.
func (e *Element) Text() string {
	if e == nil || len(e.Children) > 0 {
		return ""
	}
	return string(bytes.TrimSpace(e.text))
}

// IsTrue reports whether text spells true in any of the usual ways, such as "true" and "1".
func IsTrue(text string) bool {
	isTrue, _ := strconv.ParseBool(strings.TrimSpace(text))
	return isTrue
}

// Escape makes s safe as XML text or as an attribute in double quotes.
func Escape(s string) string {
	needsEscape := func(r rune) bool {
		return r < ' ' || r > '~' || r == '<' || r == '>' || r == '&' || r == '"'
	}
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(s)) // A Builder never fails.
	// An apostrophe is harmless between double quotes, and the messages that people read are full of them.
	return strings.ReplaceAll(escaped.String(), "&#39;", "'")
}
