package sqlstore

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// pieceSize is the size of the pieces in which bodies, entries and uploads are stored, so that no write of a large one
// takes long. The first piece is written last, in the commit of its check, and readers find the others only through it.
const pieceSize = 256 << 10

// countPieces returns the number of pieces that hold so many bytes.
func countPieces(size int) int { return (size + pieceSize - 1) / pieceSize }

var compressBuffers = sync.Pool{New: func() any { return new([]byte) }}

// compressPiece compresses one piece of whole.
func compressPiece(whole []byte, piece int) []byte {
	rest := whole[piece*pieceSize:]
	return compress(rest[:min(len(rest), pieceSize)])
}

// compress returns a Snappy block. Feeds shrink severalfold, and compressing them takes less time than it saves in writing
// and syncing.
func compress(plain []byte) []byte {
	buffer := compressBuffers.Get().(*[]byte)
	defer compressBuffers.Put(buffer)
	// snappy.Encode writes the same format, but searches harder and is much slower.
	*buffer = s2.EncodeSnappy((*buffer)[:cap(*buffer)], plain)
	return slices.Clone(*buffer)
}

// decompressPiece fills in one piece of whole, and reports whether the block held exactly that piece's bytes.
func decompressPiece(whole []byte, piece int, block []byte) bool {
	rest := whole[piece*pieceSize:]
	plain := rest[:min(len(rest), pieceSize)]
	size, err := snappy.DecodedLen(block)
	if err != nil || size != len(plain) {
		return false
	}
	_, err = snappy.Decode(plain, block)
	return err == nil
}
