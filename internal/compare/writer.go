package compare

import (
	"math/rand/v2"
	"strings"
)

// A writer makes up posts. Its words follow Zipf's law, so that they compress about as prose does, and its seed is
// fixed, so that every method carries the same text.
type writer struct {
	size  int
	words []string
	rank  *rand.Zipf
}

func newWriter(size int) *writer {
	const (
		vocabulary = 5000
		letters    = "eeeeeetttttaaaaooooiiinnnssshhhrrrddllcumwfgypb"
	)
	random := rand.New(rand.NewPCG(1, 1))
	w := &writer{size: size, rank: rand.NewZipf(random, 1.1, 2, vocabulary-1)}
	for range vocabulary {
		word := make([]byte, 2+random.IntN(7))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		w.words = append(w.words, string(word))
	}
	return w
}

func (w *writer) post() (title, text string) { return w.text(40), w.text(w.size) }

func (w *writer) text(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(w.words[w.rank.Uint64()] + " ")
	}
	return text.String()[:size]
}
