package entry

import (
	"cmp"
	"net/mail"
	"strings"
)

// parsePerson reads a name, an email address, or both: as "ann@example.com (Ann)", which is RSS 2.0's form, as
// "Ann (ann@example.com)", or as "Ann <ann@example.com>".
func parsePerson(text string) Person {
	text = rssPlainText(text)
	if !strings.Contains(text, "@") {
		return Person{Name: text}
	}
	if unclosed, ok := strings.CutSuffix(text, ")"); ok && strings.Contains(unclosed, "(") {
		first, name, _ := strings.Cut(unclosed, "(")
		first = strings.TrimSpace(first)
		if strings.Contains(first, "@") && !strings.Contains(first, " ") {
			return withName(Person{Name: strings.TrimSpace(name), Email: parseEmail(first)})
		}
		lastBracket := strings.LastIndexByte(unclosed, '(')
		if email := parseEmail(unclosed[lastBracket+1:]); email != "" {
			return withName(Person{Name: strings.TrimSpace(unclosed[:lastBracket]), Email: email})
		}
	}
	address, err := mail.ParseAddress(text)
	if err != nil || parseEmail(address.Address) == "" {
		return Person{Name: text}
	}
	return withName(Person{Name: address.Name, Email: address.Address})
}

// withName makes the email address or the URL the name of a person who has none, because Atom requires a name.
func withName(p Person) Person {
	p.Name = cmp.Or(p.Name, p.Email, p.URL)
	return p
}

// parseEmail returns the address if text is a bare email address or a mailto: URL, and otherwise "".
func parseEmail(text string) string {
	text = strings.TrimPrefix(text, "mailto:")
	address, err := mail.ParseAddress(text)
	if err != nil || address.Address != text {
		return ""
	}
	return text
}

// appendPerson adds p to a list of authors. It merges authors who have the same name, because feeds often name one
// person in both RSS's element and Dublin Core's.
func appendPerson(people []Person, p Person) []Person {
	for i := range people {
		known := &people[i]
		if known.Name == p.Name {
			setOnce(&known.Email, p.Email)
			setOnce(&known.URL, p.URL)
			return people
		}
	}
	return appendDistinct(people, p)
}
