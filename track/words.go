package track

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// MaxWords is how many of an entry's words are read, which bounds the time that it takes to match.
const MaxWords = 50_000

// A key is a hash of something that an entry can have: a word, two words in a row, or a fact about it. With 64 bits,
// what it stands for need not be kept.
type key uint64

const (
	gap          key = iota // between fields, so that no phrase spans two
	pause                   // punctuation in a script without spaces
	someLanguage            // the entry's language is known
)

func pair(first, second key) key { return (first<<23|first>>41)*0x9E3779B97F4A7C15 + second }

// words are a text's words in order, with their case folded and as they stand.
type words struct{ folded, exact []key }

func wordsOf(text string) (w words) {
	w.read([]byte(text))
	return w
}

func hasRun(all, run []key) bool {
	for i := 0; i+len(run) <= len(all); i++ {
		if all[i] == run[0] && slices.Equal(all[i:i+len(run)], run) {
			return true
		}
	}
	return false
}

type class uint8

const (
	punctuation class = iota
	space
	letter // or digit
	single // a word by itself
	mark   // part of the character before it
	unseen // as a soft hyphen is
)

// classOf makes each character of a script without spaces a word. A term in such a script is then a phrase, and is
// found wherever its characters stand in a row, with no dictionary. Korean has spaces, but joins particles to its words.
func classOf(r rune) class {
	switch {
	case r < utf8.RuneSelf && isAlphanumeric(byte(r)):
		return letter
	case unicode.IsSpace(r), r == '\u200B':
		return space
	case r < utf8.RuneSelf, r == utf8.RuneError:
		return punctuation
	case r >= 0x4E00 && r <= 0x9FFF, r == 'ー', r == 'ｰ':
		return single
	case r == 'ﾞ', r == 'ﾟ':
		return mark
	case unicode.IsLetter(r), unicode.IsDigit(r):
		if r >= 0x0E00 && unicode.In(r, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Han,
			unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan) {
			return single
		}
		return letter
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return unseen
	case unicode.IsMark(r):
		return mark
	case r >= 0x2600 && unicode.Is(unicode.So, r): // emoji
		return single
	}
	return punctuation
}

func isAlphanumeric(c byte) bool { return (c|0x20)-'a' < 26 || c-'0' < 10 }

// read appends the words of a text.
func (w *words) read(text []byte) {
	text = norm.NFC.Bytes(text)
	word := make([]byte, 0, 64)
	last, punctuated := letter, false
	for i := 0; i < len(text) && len(w.folded) < MaxWords; {
		if text[i] == ' ' {
			i++
			continue
		}
		// Most words are ASCII, and are not worth decoding.
		end := i
		for end < len(text) && isAlphanumeric(text[end]) {
			end++
		}
		if end > i && (end == len(text) || text[end] < utf8.RuneSelf) {
			if end == i+1 {
				end += signs(text[i:])
			}
			w.addASCII(text[i:end], word)
			i, last = end, letter
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		first := classOf(r)
		if first != letter && first != single {
			i, punctuated = i+size, punctuated || first == punctuation
			continue
		}
		if first == single && last == single && punctuated {
			w.add(pause, pause)
		}
		word = append(word[:0], text[i:i+size]...)
		for i += size; i < len(text); i += size {
			r, size = utf8.DecodeRune(text[i:])
			if next := classOf(r); next == mark || next == letter && first == letter {
				word = append(word, text[i:i+size]...)
			} else if next != unseen {
				break
			}
		}
		w.addUnicode(word)
		last, punctuated = first, false
	}
}

// signs is how many of the bytes after a lone letter belong to it, as in C++ and F#.
func signs(text []byte) int {
	end := 1
	for text[0] > '9' && end < min(len(text), 3) && (text[end] == '+' || text[end] == '#') {
		end++
	}
	if end == 2 && end < len(text) && isAlphanumeric(text[end]) { // as in a+b
		return 0
	}
	return end - 1
}

func (w *words) add(folded, exact key) {
	w.folded, w.exact = append(w.folded, folded), append(w.exact, exact)
}

func (w *words) addASCII(word, scratch []byte) {
	exact := key(xxh3.Hash(word))
	if !slices.ContainsFunc(word, func(c byte) bool { return c-'A' < 26 }) {
		w.add(exact, exact)
		return
	}
	scratch = append(scratch[:0], word...)
	for i, c := range scratch {
		if c-'A' < 26 {
			scratch[i] = c | 0x20
		}
	}
	w.add(key(xxh3.Hash(scratch)), exact)
}

// addUnicode makes ligatures and full-width letters the same as plain ones, and keeps accents.
func (w *words) addUnicode(word []byte) {
	word = norm.NFKC.Bytes(word)
	exact := key(xxh3.Hash(word))
	if n, _ := cases.Fold().Span(word, true); n == len(word) {
		w.add(exact, exact)
		return
	}
	w.add(key(xxh3.Hash(norm.NFKC.Bytes(cases.Fold().Bytes(word)))), exact)
}
