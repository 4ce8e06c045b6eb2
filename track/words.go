package track

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// MaxWords is how many of an entry's words are read. It limits the time that matching an entry takes.
const MaxWords = 50_000

// words holds the keys of a text's words, in order.
type words struct {
	folded []key // with their letter case folded
	exact  []key // in the letter case in which they were written
}

func wordsOf(text string) words {
	var w words
	w.addText([]byte(text))
	return w
}

// A charClass says what part a character plays when a text is split into words.
type charClass uint8

const (
	punctuation charClass = iota
	space
	letter        // a letter or a digit
	wholeWord     // a character that is a word by itself
	combiningMark // part of the character before it
	invisible     // ignored within a word, as a soft hyphen is
)

// unspacedScripts are written without spaces between words. Korean does have spaces, but it joins particles to its
// words.
var unspacedScripts = []*unicode.RangeTable{
	unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Han,
	unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

// classOf returns the class of r. Each character of an unspaced script is a word by itself. A term in such a script is
// therefore a phrase, which is found wherever its characters stand in a row, and no dictionary is needed.
func classOf(r rune) charClass {
	switch {
	case r < utf8.RuneSelf && isAlphanumeric(byte(r)):
		return letter
	case unicode.IsSpace(r), r == '\u200B': // U+200B is the zero-width space.
		return space
	case r < utf8.RuneSelf, r == utf8.RuneError:
		return punctuation
	case r >= 0x4E00 && r <= 0x9FFF: // the common Chinese characters
		return wholeWord
	case r == 'ー', r == 'ｰ': // Japanese long-vowel signs, which Unicode assigns to no one script
		return wholeWord
	case r == 'ﾞ', r == 'ﾟ': // Japanese half-width voicing signs, which Unicode counts as letters
		return combiningMark
	case unicode.IsLetter(r), unicode.IsDigit(r):
		if r >= 0x0E00 && unicode.In(r, unspacedScripts...) { // No unspaced script starts below U+0E00.
			return wholeWord
		}
		return letter
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return invisible
	case unicode.IsMark(r):
		return combiningMark
	case r >= 0x2600 && unicode.Is(unicode.So, r): // emoji
		return wholeWord
	default:
		return punctuation
	}
}

// These two tests run for nearly every byte of an entry. They rely on a byte's wrapping around below zero, and on the
// one bit in which the cases of an ASCII letter differ.
func isAlphanumeric(c byte) bool { return (c|lowerCaseBit)-'a' < 26 || c-'0' < 10 }
func isUpperCase(c byte) bool    { return c-'A' < 26 }

const lowerCaseBit = 0x20

// addText splits text into words, and adds their keys.
func (w *words) addText(text []byte) {
	text = norm.NFC.Bytes(text)
	scratch := make([]byte, 0, 64)
	previous := letter      // the class of the previous word's first character
	sawPunctuation := false // since the previous word that was not ASCII
	i := 0
	for i < len(text) && len(w.folded) < MaxWords {
		if text[i] == ' ' {
			i++
			continue
		}

		// Most words are ASCII, and need no decoding.
		if end := asciiWordEnd(text, i); end > i {
			if end == i+1 {
				end += signSuffixLength(text[i:])
			}
			w.addASCIIWord(text[i:end], scratch)
			previous = letter
			i = end
			continue
		}

		r, size := utf8.DecodeRune(text[i:])
		class := classOf(r)
		if class != letter && class != wholeWord {
			if class == punctuation {
				sawPunctuation = true
			}
			i += size
			continue
		}
		// In an unspaced script, only punctuation keeps a phrase from matching across two sentences.
		if class == wholeWord && previous == wholeWord && sawPunctuation {
			w.addKeys(punctuationKey, punctuationKey)
		}
		scratch = append(scratch[:0], text[i:i+size]...)
		scratch, i = appendRestOfWord(scratch, class, text, i+size)
		w.addUnicodeWord(scratch)
		previous = class
		sawPunctuation = false
	}
}

// asciiWordEnd returns the end of the ASCII word at the offset start. It returns start if there is no such word, or if a
// character that is not ASCII follows, because that may be part of the word.
func asciiWordEnd(text []byte, start int) int {
	end := start
	for end < len(text) && isAlphanumeric(text[end]) {
		end++
	}
	if end < len(text) && text[end] >= utf8.RuneSelf {
		return start
	}
	return end
}

// signSuffixLength returns how many signs belong to the one-character word that text starts with, as in C++ and F#.
func signSuffixLength(text []byte) int {
	if text[0] <= '9' { // A digit takes no signs.
		return 0
	}
	end := 1
	for end < min(len(text), len("C++")) && (text[end] == '+' || text[end] == '#') {
		end++
	}
	if end == 2 && end < len(text) && isAlphanumeric(text[end]) { // The sign is between two words, as in a+b.
		return 0
	}
	return end - 1
}

// appendRestOfWord appends the characters from the offset i on that continue a word whose first character has the class
// first. It also returns the offset at which the word ends.
func appendRestOfWord(word []byte, first charClass, text []byte, i int) ([]byte, int) {
	for i < len(text) {
		r, size := utf8.DecodeRune(text[i:])
		class := classOf(r)
		continuesWord := class == combiningMark || (class == letter && first == letter)
		if continuesWord {
			word = append(word, text[i:i+size]...)
		} else if class != invisible {
			break
		}
		i += size
	}
	return word, i
}

func (w *words) addKeys(folded, exact key) {
	w.folded = append(w.folded, folded)
	w.exact = append(w.exact, exact)
}

// addASCIIWord adds the keys of a word in ASCII. It may overwrite scratch.
func (w *words) addASCIIWord(word, scratch []byte) {
	exact := key(xxh3.Hash(word))
	if !slices.ContainsFunc(word, isUpperCase) {
		w.addKeys(exact, exact)
		return
	}
	lower := scratch[:0]
	lower = append(lower, word...)
	for i, c := range lower {
		if isUpperCase(c) {
			lower[i] = c | lowerCaseBit
		}
	}
	w.addKeys(key(xxh3.Hash(lower)), exact)
}

// addUnicodeWord adds the keys of any word. Ligatures and full-width letters get the same keys as ordinary letters, but
// accents still tell words apart.
func (w *words) addUnicodeWord(word []byte) {
	word = norm.NFKC.Bytes(word)
	exact := key(xxh3.Hash(word))
	if unchanged, _ := cases.Fold().Span(word, true); unchanged == len(word) {
		w.addKeys(exact, exact)
		return
	}
	folded := norm.NFKC.Bytes(cases.Fold().Bytes(word))
	w.addKeys(key(xxh3.Hash(folded)), exact)
}
