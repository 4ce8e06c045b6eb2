package track

import (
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

// Error is one line, with a mark before the place.
func (e *SyntaxError) Error() string {
	const shown = 24
	before, after := []rune(e.Terms[:e.Offset]), []rune(e.Terms[e.Offset:])
	excerpt := string(before[max(0, len(before)-shown):]) + "▶" + string(after[:min(len(after), shown)])
	excerpt = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, excerpt)
	return fmt.Sprintf("the track query is wrong at character %d, where %s: %s", len(before)+1, e.Problem, excerpt)
}

// quotes are those that keyboards and word processors put around a phrase.
const quotes = `"“”„`

// A parser reads this grammar, in which a space binds tighter than a bar:
//
//	alternatives = sequence { "|" sequence }
//	sequence     = operand { operand }
//	operand      = [ "+" | "-" ] ( "(" alternatives ")" | quotation | term )
type parser struct {
	text             string
	at, depth, terms int
}

func parse(text string) (node, error) {
	p := parser{text: text}
	for i, r := range text {
		if i+utf8.RuneLen(r) > MaxLength {
			return p.fail(i, "it passes the limit of %d bytes", MaxLength)
		} else if r == utf8.RuneError {
			return p.fail(i, "it is not UTF-8")
		} else if unicode.IsControl(r) && !unicode.IsSpace(r) {
			return p.fail(i, "it has a control character")
		}
	}
	if p.skipSpace(); p.rest() == "" {
		return node{}, nil
	}
	root, err := p.alternatives()
	switch {
	case err != nil:
		return root, err
	case p.rest() != "":
		return p.fail(p.at, "a bracket closes that was never opened")
	case len(root.text) > MaxLength:
		return p.fail(p.at, "its canonical form passes the limit of %d bytes", MaxLength)
	}
	return root, nil
}

func (p *parser) fail(at int, format string, args ...any) (node, error) {
	return node{}, &SyntaxError{Terms: p.text, Offset: at, Problem: fmt.Sprintf(format, args...)}
}

func (p *parser) rest() string { return p.text[p.at:] }

func (p *parser) skipSpace() {
	p.at = len(p.text) - len(strings.TrimLeftFunc(p.rest(), func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }))
}

// take passes the next character if it is one of these.
func (p *parser) take(oneOf string) bool {
	r, size := utf8.DecodeRuneInString(p.rest())
	if !strings.ContainsRune(oneOf, r) {
		return false
	}
	p.at += size
	return true
}

func (p *parser) alternatives() (node, error) {
	var parts []node
	for more := true; more; more = p.take("|") {
		p.skipSpace()
		start := p.at
		n, err := p.sequence()
		if err != nil {
			return n, err
		}
		if n.text == "" && (len(parts) > 0 || strings.HasPrefix(p.rest(), "|")) {
			return p.fail(start, "a term that does nothing is an alternative; leave it out")
		}
		parts = append(parts, n)
	}
	return group(anyOf, parts), nil
}

func (p *parser) sequence() (node, error) {
	var parts []node
	for {
		n, err := p.operand()
		if err != nil {
			return n, err
		}
		parts = append(parts, n)
		if p.skipSpace(); p.rest() == "" || p.rest()[0] == '|' || p.rest()[0] == ')' {
			return group(allOf, parts), nil
		}
	}
}

func (p *parser) operand() (n node, err error) {
	not := !p.take("+") && p.take("-")
	start := p.at
	switch {
	case p.take("("):
		if p.depth++; p.depth > MaxDepth {
			return p.fail(start, "brackets pass the limit of %d inside each other", MaxDepth)
		}
		if n, err = p.alternatives(); err == nil && !p.take(")") {
			return p.fail(start, "a bracket opens that is never closed")
		}
		p.depth--
	case p.terms == MaxTerms:
		return p.fail(start, "it passes the limit of %d terms", MaxTerms)
	case p.take(quotes):
		n, err = p.quotation(start)
	default:
		n, err = p.term()
	}
	if err != nil {
		return n, err
	}
	if n.text == "" && not {
		return p.fail(start, "a term that does nothing is negated; leave it out")
	}
	if not {
		n = n.negated()
	}
	return n, nil
}

func (p *parser) quotation(start int) (node, error) {
	length := strings.IndexAny(p.rest(), quotes)
	if length < 0 {
		return p.fail(start, "a quotation opens that is never closed")
	}
	text := norm.NFC.String(strings.Join(strings.Fields(p.rest()[:length]), " "))
	p.at, p.terms = p.at+length, p.terms+1
	p.take(quotes)
	n := node{kind: quotation, text: `"` + text + `"`, words: wordsOf(text)}
	if len(n.words.folded) == 0 {
		return p.fail(start, "a quotation has no word")
	}
	return n, nil
}

func (p *parser) term() (node, error) {
	start, text := p.at, p.rest()
	if end := strings.IndexFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("()|"+quotes, r) }); end >= 0 {
		text = text[:end]
	}
	if text == "" {
		return p.fail(start, "a term is missing")
	}
	p.at, p.terms = p.at+len(text), p.terms+1
	if text == "OR" || text == "AND" || text == "NOT" {
		return p.fail(start, "%s is no operator; write a | b for either, a b for both and -a for not, or quote the word", text)
	}
	// Signs within a word, as in e-mail, only part its pieces. At its start they would be read as operators again.
	text = strings.TrimLeft(text, "+-\uFEFF")
	if name, value, ok := strings.Cut(text, ":"); ok {
		if n, problem, known := operator(strings.ToLower(name), value); problem != "" {
			return p.fail(p.at-len(value), "%s", problem)
		} else if known {
			return n, nil
		}
	}
	n := node{kind: phrase, text: text, words: wordsOf(text)}
	if len(n.words.folded) == 0 {
		return p.fail(start, "a term has no letter or digit")
	}
	if lower := norm.NFC.String(strings.ToLower(text)); slices.Equal(wordsOf(lower).folded, n.words.folded) {
		n.text = lower
	}
	return n, nil
}

// operator reads name:value. Any other name is part of a phrase, as in 12:30.
func operator(name, value string) (n node, problem string, known bool) {
	switch name {
	case "site":
		host, rest := readAddress(value)
		if host == "" || rest != "" {
			return n, "site: needs a host name, such as example.org", true
		}
		return node{kind: fact, text: "site:" + host, key: factKey(siteFact, host)}, "", true
	case "link":
		host, rest := readAddress(value)
		if host == "" {
			return n, "link: needs a host name or a URL", true
		}
		return node{kind: fact, text: "link:" + host + rest, key: factKey(linkFact, host+rest)}, "", true
	case "language":
		code := languageCode(value)
		if code == "" {
			return n, "language: needs an ISO 639 code, such as fr", true
		}
		return node{kind: language, text: "language:" + code, key: factKey(languageFact, code)}, "", true
	case "porn", "bozo":
		// These lift filters of Superfeedr's that this cloud does not have.
		return n, "", strings.EqualFold(value, "ok")
	case "popularity":
		return n, "popularity: is asked for, but this cloud does not rank feeds", true
	}
	return n, "", false
}
