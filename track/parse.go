package track

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A SyntaxError is a fault at one place in a query's terms.
type SyntaxError struct {
	Terms   string
	Offset  int // in bytes
	Problem string
}

// Error returns one line, which ends in an excerpt of the terms with a ▶ before the fault.
func (e *SyntaxError) Error() string {
	const context = 24 // characters on each side of the fault
	before := []rune(e.Terms[:e.Offset])
	after := []rune(e.Terms[e.Offset:])
	excerpt := string(before[max(0, len(before)-context):]) + "▶" + string(after[:min(len(after), context)])
	excerpt = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, excerpt)
	return fmt.Sprintf("the track query is wrong at character %d, where %s: %s", len(before)+1, e.Problem, excerpt)
}

// quoteMarks are the characters that keyboards and word processors put around a phrase.
const quoteMarks = `"“”„`

// A parser reads this grammar, in which a space binds tighter than a bar:
//
//	alternatives = sequence { "|" sequence }
//	sequence     = operand { operand }
//	operand      = [ "+" | "-" ] ( "(" alternatives ")" | quotation | term )
type parser struct {
	text  string
	pos   int // the offset of the next character
	depth int // how many brackets are open
	terms int // how many terms have been read
}

// parseTerms parses the terms of a query. Its errors are of type *SyntaxError.
func parseTerms(text string) (node, error) {
	p := parser{text: text}
	if err := p.checkCharacters(); err != nil {
		return node{}, err
	}
	p.skipSpace()
	if p.rest() == "" {
		return node{}, nil
	}
	root, err := p.alternatives()
	if err != nil {
		return node{}, err
	}
	if p.rest() != "" {
		return node{}, p.errorAt(p.pos, "a bracket closes that was never opened")
	}
	if len(root.text) > MaxLength {
		return node{}, p.errorAt(p.pos, "its canonical form passes the limit of %d bytes", MaxLength)
	}
	return root, nil
}

// checkCharacters refuses a text that is too long, is not UTF-8 or has a control character.
func (p *parser) checkCharacters() error {
	for i, r := range p.text {
		switch {
		case i+utf8.RuneLen(r) > MaxLength:
			return p.errorAt(i, "it passes the limit of %d bytes", MaxLength)
		case r == utf8.RuneError:
			return p.errorAt(i, "it is not UTF-8")
		case unicode.IsControl(r) && !unicode.IsSpace(r):
			return p.errorAt(i, "it has a control character")
		}
	}
	return nil
}

func (p *parser) errorAt(offset int, format string, args ...any) error {
	return &SyntaxError{Terms: p.text, Offset: offset, Problem: fmt.Sprintf(format, args...)}
}

// rest returns the text that has not been read yet.
func (p *parser) rest() string { return p.text[p.pos:] }

// skipSpace skips white space and byte order marks.
func (p *parser) skipSpace() {
	rest := strings.TrimLeftFunc(p.rest(), func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
	p.pos = len(p.text) - len(rest)
}

// accept consumes the next character if it is one of chars, and reports whether it did.
func (p *parser) accept(chars string) bool {
	r, size := utf8.DecodeRuneInString(p.rest())
	if !strings.ContainsRune(chars, r) {
		return false
	}
	p.pos += size
	return true
}

func (p *parser) alternatives() (node, error) {
	var parts []node
	for {
		p.skipSpace()
		start := p.pos
		n, err := p.sequence()
		if err != nil {
			return node{}, err
		}
		parts = append(parts, n)
		more := p.accept("|")
		if n.text == "" && (more || len(parts) > 1) {
			return node{}, p.errorAt(start, "a term that does nothing is an alternative; leave it out")
		}
		if !more {
			return newGroup(anyOf, parts), nil
		}
	}
}

func (p *parser) sequence() (node, error) {
	var parts []node
	for {
		n, err := p.operand()
		if err != nil {
			return node{}, err
		}
		parts = append(parts, n)
		p.skipSpace()
		rest := p.rest()
		if rest == "" || rest[0] == '|' || rest[0] == ')' {
			return newGroup(allOf, parts), nil
		}
	}
}

func (p *parser) operand() (node, error) {
	if p.accept("-") {
		return p.negatedOperand()
	}
	p.accept("+") // A plus sign changes nothing.
	return p.unsignedOperand()
}

// negatedOperand reads an operand after its minus sign.
func (p *parser) negatedOperand() (node, error) {
	start := p.pos
	n, err := p.unsignedOperand()
	if err != nil {
		return node{}, err
	}
	if n.text == "" {
		return node{}, p.errorAt(start, "a term that does nothing is negated; leave it out")
	}
	return n.negate(), nil
}

func (p *parser) unsignedOperand() (node, error) {
	start := p.pos
	if p.accept("(") {
		return p.bracketed(start)
	}
	if p.terms == MaxTerms {
		return node{}, p.errorAt(start, "it passes the limit of %d terms", MaxTerms)
	}
	p.terms++
	if p.accept(quoteMarks) {
		return p.quotation(start)
	}
	return p.term()
}

// bracketed reads what follows the opening bracket at the offset start.
func (p *parser) bracketed(start int) (node, error) {
	p.depth++
	if p.depth > MaxDepth {
		return node{}, p.errorAt(start, "brackets pass the limit of %d inside each other", MaxDepth)
	}
	n, err := p.alternatives()
	if err != nil {
		return node{}, err
	}
	if !p.accept(")") {
		return node{}, p.errorAt(start, "a bracket opens that is never closed")
	}
	p.depth--
	return n, nil
}

// quotation reads what follows the opening quotation mark at the offset start.
func (p *parser) quotation(start int) (node, error) {
	length := strings.IndexAny(p.rest(), quoteMarks)
	if length < 0 {
		return node{}, p.errorAt(start, "a quotation opens that is never closed")
	}
	text := p.rest()[:length]
	p.pos += length
	p.accept(quoteMarks)

	text = norm.NFC.String(strings.Join(strings.Fields(text), " "))
	n := node{kind: quotation, text: `"` + text + `"`, words: wordsOf(text)}
	if len(n.words.folded) == 0 {
		return node{}, p.errorAt(start, "a quotation has no word")
	}
	return n, nil
}

// term reads an unquoted term: an operator with its value, or else a phrase.
func (p *parser) term() (node, error) {
	start := p.pos
	text := p.rest()
	if end := strings.IndexFunc(text, endsTerm); end >= 0 {
		text = text[:end]
	}
	p.pos += len(text)
	switch text {
	case "":
		return node{}, p.errorAt(start, "a term is missing")
	case "OR", "AND", "NOT":
		return node{}, p.errorAt(start, "%s is no operator; write a | b for either, a b for both and -a for not, or quote the word", text)
	}
	// A sign inside a term, as in e-mail, only separates its words. Signs at its start are dropped, because in the
	// canonical form they would be read as operators.
	text = strings.TrimLeft(text, "+-\uFEFF")

	if name, value, hasColon := strings.Cut(text, ":"); hasColon {
		n, isOperator, err := parseOperator(strings.ToLower(name), value)
		if err != nil {
			return node{}, p.errorAt(p.pos-len(value), "%v", err)
		}
		if isOperator {
			return n, nil
		}
	}

	n := node{kind: phrase, text: text, words: wordsOf(text)}
	if len(n.words.folded) == 0 {
		return node{}, p.errorAt(start, "a term has no letter or digit")
	}
	// The canonical form is in lower case, unless that would change which words the term matches.
	lower := norm.NFC.String(strings.ToLower(text))
	if slices.Equal(wordsOf(lower).folded, n.words.folded) {
		n.text = lower
	}
	return n, nil
}

func endsTerm(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("()|"+quoteMarks, r) }

// parseOperator reads a term of the form name:value. If isOperator is false, the term is an ordinary phrase, as 12:30
// is.
func parseOperator(name, value string) (n node, isOperator bool, err error) {
	switch name {
	case "site":
		host, path := parseAddress(value)
		if host == "" || path != "" {
			return node{}, true, errors.New("site: needs a host name, such as example.org")
		}
		return node{kind: hasKey, text: "site:" + host, key: attributeKey(siteAttribute, host)}, true, nil
	case "link":
		host, path := parseAddress(value)
		if host == "" {
			return node{}, true, errors.New("link: needs a host name or a URL")
		}
		return node{kind: hasKey, text: "link:" + host + path, key: attributeKey(linkAttribute, host+path)}, true, nil
	case "language":
		code := languageCode(value)
		if code == "" {
			return node{}, true, errors.New("language: needs an ISO 639 code, such as fr")
		}
		return node{kind: language, text: "language:" + code, key: attributeKey(languageAttribute, code)}, true, nil
	case "porn", "bozo":
		// At Superfeedr, porn:ok and bozo:ok turn filters off. This cloud has no such filters, so they do nothing.
		return node{}, strings.EqualFold(value, "ok"), nil
	case "popularity":
		return node{}, true, errors.New("popularity: is asked for, but this cloud does not rank feeds")
	default:
		return node{}, false, nil
	}
}
