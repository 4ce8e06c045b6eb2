// Package corpus makes up entries and track queries for tests and benchmarks, the same for the same seed.
package corpus

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"rsscloud/discovery/entry"
	"rsscloud/track"
)

// A Corpus draws words, sites and towns by Zipf's law.
type Corpus struct {
	random       *rand.Rand
	words, sites int
	common       int
}

// New returns a Corpus with a vocabulary of so many words. Nobody tracks the commonest two in a thousand by themselves,
// as nobody tracks "the", but queries hold them in phrases and beside other terms.
func New(seed uint64, words int) *Corpus {
	return &Corpus{random: rand.New(rand.NewPCG(seed, 0)), words: words, sites: max(4, words/10), common: words / 500}
}

// rank returns a number from least up to limit, each as likely as the inverse of its size.
func (c *Corpus) rank(least, limit int) int {
	return int(float64(least+1)*math.Pow(float64(limit+1)/float64(least+1), c.random.Float64())) - 1
}

// spell makes the rarer words longer, and gives one in twelve an accent.
func spell(rank int) string {
	const consonants, vowels = "tnsrhldcmfpgwbvk", "eaoi"
	var word []byte
	for n := rank; ; n /= 64 {
		if word = append(word, consonants[n%16], vowels[n/16%4]); n < 64 {
			break
		}
	}
	if rank%12 == 11 {
		return string(word) + "é"
	}
	return string(word) + "ns"[:rank%3]
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (c *Corpus) word() string    { return spell(c.rank(0, c.words)) }
func (c *Corpus) subject() string { return spell(c.rank(c.common, c.words)) }
func (c *Corpus) site() string    { return spell(c.rank(c.sites/500, c.sites)) + ".example" }

func (c *Corpus) language() string {
	return [...]string{"en", "de", "fr", "es", "it", "pt"}[c.rank(0, 6)]
}

// point is near one of the towns, which are spread over the whole earth.
func (c *Corpus) point() entry.Point {
	town := float64(c.rank(0, c.sites))
	lat, lon := math.Mod(town*37.7, 179)-89.5, math.Mod(town*137.5, 359)-179.5
	return entry.Point{Lat: lat + c.random.Float64() - 0.5, Lon: lon + c.random.Float64() - 0.5}
}

// Entry returns an entry with about so many words of HTML.
func (c *Corpus) Entry(words int) entry.Entry {
	e := entry.Entry{
		Title: capital(c.word()) + " " + c.word() + " " + c.word() + " " + c.subject(), Categories: []string{c.subject()},
		Link: fmt.Sprintf("https://www.%s/%d", c.site(), c.random.Uint32()),
	}
	if c.random.IntN(5) > 0 {
		e.Language = c.language()
	}
	if c.random.IntN(5) == 0 {
		e.Point = new(c.point())
	}
	var html strings.Builder
	html.WriteString("<p>")
	for range words/2 + c.random.IntN(words) {
		switch word := c.word(); c.random.IntN(100) {
		case 0:
			fmt.Fprintf(&html, `<a href="https://%s/%s" rel="noopener">%s</a> `, c.site(), c.word(), word)
		case 1:
			fmt.Fprintf(&html, "<em>%s</em> ", word)
		case 2, 3:
			fmt.Fprintf(&html, "%s.</p>\n<p class=\"text\">", word)
		case 4:
			html.WriteString(word + "&#8217;s ")
		case 5, 6, 7, 8, 9, 10, 11, 12:
			html.WriteString(capital(word) + ", ")
		default:
			html.WriteString(word + " ")
		}
	}
	e.Content = html.String() + "</p>"
	return e
}

// Query returns one of the shapes that people write. One in a thousand is only a negation.
func (c *Corpus) Query() (p track.Parameters) {
	switch n := c.random.IntN(1000); {
	case n < 200:
		p.Terms = c.subject()
	case n < 450:
		p.Terms = c.word() + " " + c.subject()
	case n < 550:
		p.Terms = fmt.Sprintf(`"%s %s"`, c.word(), c.subject())
	case n < 650:
		p.Terms = fmt.Sprintf("%s (%s | %s)", c.subject(), c.word(), c.subject())
	case n < 720:
		p.Terms = fmt.Sprintf("%s -%s -site:%s", c.subject(), c.word(), c.site())
	case n < 770:
		p.Terms = fmt.Sprintf(`"%s" | %s-%s`, capital(c.subject()), c.word(), c.subject())
	case n < 830:
		p.Terms = "site:" + c.site()
	case n < 880:
		p.Terms = "link:" + c.site() + " -language:" + c.language()
	case n < 939:
		p.Terms = c.subject() + " language:" + c.language()
	case n < 969:
		p = c.circle()
	case n < 999:
		p = c.circle()
		p.Terms = c.word()
	default:
		p.Terms = "-" + c.word()
	}
	return p
}

func (c *Corpus) circle() track.Parameters {
	at := c.point()
	return track.Parameters{Lat: fmt.Sprint(at.Lat), Lon: fmt.Sprint(at.Lon), Within: fmt.Sprint(1 + c.rank(0, 500))}
}

// Tangle returns a query of any shape, which joins several of Query's.
func (c *Corpus) Tangle(depth int) track.Parameters {
	if depth == 0 {
		return c.Query()
	}
	p, other := c.Tangle(depth-1), c.Tangle(c.random.IntN(depth))
	if p.Terms != "" && other.Terms != "" {
		shapes := [...]string{"(%s) (%s)", "%s | %s", "-(%s) (%s)", "-(%s) | %s", "-(%s | %s)"}
		p.Terms = fmt.Sprintf(shapes[c.random.IntN(len(shapes))], p.Terms, other.Terms)
	}
	return p
}
