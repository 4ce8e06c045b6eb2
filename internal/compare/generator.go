package compare

import (
	"math/rand/v2"
	"strings"
)

// A postGenerator makes up posts. Its words follow Zipf's law, so that they compress about as prose does, and its seed is
// fixed, so that every method carries the same text.
type postGenerator struct {
	size  int
	words []string
	rank  *rand.Zipf
}

func newPostGenerator(size int) *postGenerator {
	const (
		vocabulary = 5000
		letters    = "eeeeeetttttaaaaooooiiinnnssshhhrrrddllcumwfgypb"
	)
	random := rand.New(rand.NewPCG(1, 1))
	g := &postGenerator{size: size, rank: rand.NewZipf(random, 1.1, 2, vocabulary-1)}
	for range vocabulary {
		word := make([]byte, 2+random.IntN(7))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		g.words = append(g.words, string(word))
	}
	return g
}

func (g *postGenerator) next() (title, text string) { return g.text(40), g.text(g.size) }

func (g *postGenerator) text(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(g.words[g.rank.Uint64()] + " ")
	}
	return text.String()[:size]
}
