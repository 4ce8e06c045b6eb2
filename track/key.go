package track

import (
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// A key is a hash of something that an entry can have: a word, two words in a row, or an attribute. With 64 bits a
// collision is so unlikely that the hashed text need not be kept.
type key uint64

// These keys are not hashes.
const (
	fieldBreakKey    key = iota // follows each field of an entry, so that no phrase spans two fields
	punctuationKey              // stands for punctuation in a script that is written without spaces
	knownLanguageKey            // an attribute of every entry whose language is known
)

// pairKey returns the key of two words in a row.
func pairKey(first, second key) key {
	const multiplier = 0x9E3779B97F4A7C15 // 2^64 divided by the golden ratio, which mixes bits well
	return key(bits.RotateLeft64(uint64(first), 23))*multiplier + second
}

// An attribute is something that a query can ask about an entry, other than its words. Its value seeds the hash, so that
// equal texts of different attributes have different keys.
type attribute uint64

const (
	siteAttribute attribute = iota + 1
	linkAttribute
	languageAttribute
	cellAttribute
)

func attributeKey(a attribute, value string) key { return key(xxh3.HashStringSeed(value, uint64(a))) }

// containsSequence reports whether keys holds all of sequence in a row. sequence must not be empty.
func containsSequence(keys, sequence []key) bool {
	for i := 0; i+len(sequence) <= len(keys); i++ {
		if keys[i] == sequence[0] && slices.Equal(keys[i:i+len(sequence)], sequence) {
			return true
		}
	}
	return false
}
