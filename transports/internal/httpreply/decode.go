package httpreply

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the largest window that RFC 9659 allows in HTTP.
const maxZstdWindow = 8 << 20

// ErrUnknownEncoding is returned for a Content-Encoding that can't be decoded.
var ErrUnknownEncoding = errors.New("its Content-Encoding is not just one of gzip, deflate, br and zstd")

// An Encoding is the content coding of a body. It is empty for a plain body.
type Encoding string

// EncodingOf reads the Content-Encoding headers. It refuses one coding on top of another: the outer could expand a few
// bytes to gigabytes that the inner decodes to nothing, and no limit on the bytes received or decoded would stop that.
func EncodingOf(header http.Header) (Encoding, error) {
	var encoding Encoding
	for _, line := range header["Content-Encoding"] {
		for name := range strings.SplitSeq(strings.ToLower(line), ",") {
			name = strings.TrimSpace(name)
			switch name {
			case "", "identity", "none":
			case "gzip", "x-gzip", "deflate", "br", "zstd":
				if encoding != "" {
					return "", ErrUnknownEncoding
				}
				encoding = Encoding(name)
			default:
				return "", ErrUnknownEncoding
			}
		}
	}
	return encoding, nil
}

// HasLargeWindow reports whether decoding may take megabytes of memory, however small the body is.
func (e Encoding) HasLargeWindow() bool { return e == "br" || e == "zstd" }

// A Decoder reads a decoded body.
type Decoder struct {
	io.Reader
	release func() // nil if there is nothing to free
}

// NewDecoder starts to decode a body. The Decoder must be closed, which does not close the body.
func (e Encoding) NewDecoder(body io.Reader) (*Decoder, error) {
	d := &Decoder{Reader: body}
	err := d.start(e)
	switch {
	case errors.Is(err, io.EOF): // Servers give an empty body a Content-Encoding too.
		d.Reader = http.NoBody
	case err != nil:
		d.Close()
		return nil, err
	}
	return d, nil
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// start puts the encoding's decoder on top of the Decoder's reader.
func (d *Decoder) start(encoding Encoding) error {
	switch encoding {
	case "br":
		d.Reader = brotli.NewReader(d.Reader)
	case "deflate":
		decoder, err := newDeflateReader(d.Reader)
		if err != nil {
			return err
		}
		d.Reader = decoder
	case "zstd":
		decoder, err := zstd.NewReader(d.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		d.release = decoder.Close
		d.Reader = decoder
	case "gzip", "x-gzip":
		decoder := gzipReaders.Get().(*gzip.Reader)
		d.release = func() { gzipReaders.Put(decoder) }
		if err := decoder.Reset(d.Reader); err != nil {
			return err
		}
		d.Reader = decoder
	}
	return nil
}

// newDeflateReader reads zlib's format, which is what "deflate" means, and also the bare stream that some servers
// send under that name (RFC 9110 section 8.4.1.2).
func newDeflateReader(body io.Reader) (io.Reader, error) {
	in := bufio.NewReader(body)
	start, err := in.Peek(2)
	if err != nil {
		return nil, err
	}
	// RFC 1950 section 2.2: the method is 8, and the first two bytes are a multiple of 31.
	if start[0]&0x0f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0 {
		return zlib.NewReader(in)
	}
	return flate.NewReader(in), nil
}

// Close frees the Decoder's memory.
func (d *Decoder) Close() {
	if d.release != nil {
		d.release()
		d.release = nil
	}
}

// ReadAll returns up to limit bytes of a body, decoded as its header says.
func ReadAll(header http.Header, body io.Reader, limit int64) ([]byte, error) {
	encoding, err := EncodingOf(header)
	if err != nil {
		return nil, err
	}
	decoder, err := encoding.NewDecoder(body)
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return io.ReadAll(io.LimitReader(decoder, limit))
}
