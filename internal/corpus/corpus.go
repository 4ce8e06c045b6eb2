// Package corpus generates entries and track queries for tests and benchmarks. The same seed gives the same ones.
package corpus

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"rsscloud/discovery/entry"
	"rsscloud/track"
)

// A Corpus draws words, sites and towns by Zipf's law, as they occur in real text.
type Corpus struct {
	random    *rand.Rand
	words     int // the size of the vocabulary
	stopWords int // how many of the commonest words are never a keyword
	sites     int // the number of sites, and also of towns
}

// New returns a Corpus whose vocabulary has this many words. The commonest two in a thousand are stop words, like "the":
// no query asks for one of them as its keyword, but queries hold them in phrases and beside other terms.
func New(seed uint64, words int) *Corpus {
	return &Corpus{
		random:    rand.New(rand.NewPCG(seed, 0)),
		words:     words,
		stopWords: words / 500,
		sites:     max(4, words/10),
	}
}

// zipf returns a number that is at least low and less than high. The chance of each is inversely proportional to it.
func (c *Corpus) zipf(low, high int) int {
	ratio := float64(high+1) / float64(low+1)
	return int(float64(low+1)*math.Pow(ratio, c.random.Float64())) - 1
}

// wordOfRank returns the word with this rank in the vocabulary. Rarer words are longer, and one in twelve has an accent.
func wordOfRank(rank int) string {
	const (
		consonants = "tnsrhldcmfpgwbvk"
		vowels     = "eaoi"
		syllables  = len(consonants) * len(vowels)
	)
	// Write the rank as a number whose digits are syllables.
	var word []byte
	for n := rank; ; n /= syllables {
		syllable := n % syllables
		word = append(word, consonants[syllable%len(consonants)], vowels[syllable/len(consonants)])
		if n < syllables {
			break
		}
	}
	if rank%12 == 11 {
		return string(word) + "é"
	}
	endings := [...]string{"", "n", "ns"}
	return string(word) + endings[rank%len(endings)]
}

func capitalise(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// word returns any word of the vocabulary.
func (c *Corpus) word() string { return wordOfRank(c.zipf(0, c.words)) }

// keyword returns a word that is not a stop word.
func (c *Corpus) keyword() string { return wordOfRank(c.zipf(c.stopWords, c.words)) }

func (c *Corpus) site() string { return wordOfRank(c.zipf(c.sites/500, c.sites)) + ".example" }

func (c *Corpus) language() string {
	languages := [...]string{"en", "de", "fr", "es", "it", "pt"}
	return languages[c.zipf(0, len(languages))]
}

// point returns a point near one of the towns, which are spread over the whole earth.
func (c *Corpus) point() entry.Point {
	town := float64(c.zipf(0, c.sites))
	lat := math.Mod(town*37.7, 179) - 89.5
	lon := math.Mod(town*137.5, 359) - 179.5
	return entry.Point{Lat: lat + c.random.Float64() - 0.5, Lon: lon + c.random.Float64() - 0.5}
}

// Entry returns an entry whose content is HTML with about this many words.
func (c *Corpus) Entry(words int) entry.Entry {
	e := entry.Entry{
		Title:      capitalise(c.word()) + " " + c.word() + " " + c.word() + " " + c.keyword(),
		Categories: []string{c.keyword()},
		Link:       fmt.Sprintf("https://www.%s/%d", c.site(), c.random.Uint32()),
	}
	if c.random.IntN(5) > 0 {
		e.Language = c.language()
	}
	if c.random.IntN(5) == 0 {
		e.Point = new(c.point())
	}
	e.Content = c.html(words/2 + c.random.IntN(words))
	return e
}

// html returns this many words, with the links, markup and punctuation of an ordinary post.
func (c *Corpus) html(words int) string {
	var html strings.Builder
	html.WriteString("<p>")
	for range words {
		word := c.word()
		percentile := c.random.IntN(100)
		switch {
		case percentile < 1:
			fmt.Fprintf(&html, `<a href="https://%s/%s" rel="noopener">%s</a> `, c.site(), c.word(), word)
		case percentile < 2:
			fmt.Fprintf(&html, "<em>%s</em> ", word)
		case percentile < 4:
			fmt.Fprintf(&html, "%s.</p>\n<p class=\"text\">", word)
		case percentile < 5:
			html.WriteString(word + "&#8217;s ")
		case percentile < 13:
			html.WriteString(capitalise(word) + ", ")
		default:
			html.WriteString(word + " ")
		}
	}
	html.WriteString("</p>")
	return html.String()
}

// Query returns a query in one of the shapes that people write. One query in a thousand is only a negation.
func (c *Corpus) Query() (p track.Parameters) {
	n := c.random.IntN(1000)
	switch {
	case n < 200:
		p.Terms = c.keyword()
	case n < 450:
		p.Terms = c.word() + " " + c.keyword()
	case n < 550:
		p.Terms = fmt.Sprintf(`"%s %s"`, c.word(), c.keyword())
	case n < 650:
		p.Terms = fmt.Sprintf("%s (%s | %s)", c.keyword(), c.word(), c.keyword())
	case n < 720:
		p.Terms = fmt.Sprintf("%s -%s -site:%s", c.keyword(), c.word(), c.site())
	case n < 770:
		p.Terms = fmt.Sprintf(`"%s" | %s-%s`, capitalise(c.keyword()), c.word(), c.keyword())
	case n < 830:
		p.Terms = "site:" + c.site()
	case n < 880:
		p.Terms = "link:" + c.site() + " -language:" + c.language()
	case n < 939:
		p.Terms = c.keyword() + " language:" + c.language()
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

// circle returns a query for the entries within up to 500 km of a point.
func (c *Corpus) circle() track.Parameters {
	centre := c.point()
	radius := 1 + c.zipf(0, 500)
	return track.Parameters{Lat: fmt.Sprint(centre.Lat), Lon: fmt.Sprint(centre.Lon), Within: fmt.Sprint(radius)}
}

// Tangle returns a query of any shape. It joins queries from Query with operators, nested up to depth deep.
func (c *Corpus) Tangle(depth int) track.Parameters {
	if depth == 0 {
		return c.Query()
	}
	left := c.Tangle(depth - 1)
	right := c.Tangle(c.random.IntN(depth))
	if left.Terms != "" && right.Terms != "" {
		shapes := [...]string{"(%s) (%s)", "%s | %s", "-(%s) (%s)", "-(%s) | %s", "-(%s | %s)"}
		shape := shapes[c.random.IntN(len(shapes))]
		left.Terms = fmt.Sprintf(shape, left.Terms, right.Terms)
	}
	return left
}
