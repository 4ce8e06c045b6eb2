package outbound

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httpreply"
)

const (
	// maxLargeDecoders bounds the bodies in br or zstd that are decoded at once. Each may take up to 16 MiB, and only
	// servers that ignore Accept-Encoding send them.
	maxLargeDecoders = 4
	// readAhead is how much of such a body is received before it gets a decoder. Most feeds fit, and then hold the
	// decoder only while they are decoded, however slowly they arrived.
	readAhead = 64 << 10
)

// A decoderLimit shares out the decoders for br and zstd.
type decoderLimit struct {
	all *semaphore.Weighted
	// arriving bounds the decoders of bodies that are still arriving, so that slow servers can never hold them all.
	arriving *semaphore.Weighted
}

func newDecoderLimit() decoderLimit {
	return decoderLimit{all: semaphore.NewWeighted(maxLargeDecoders), arriving: semaphore.NewWeighted(maxLargeDecoders - 1)}
}

// acquire waits for a decoder's place, and returns the function that frees it.
func (l decoderLimit) acquire(ctx context.Context, stillArriving bool) (release func(), err error) {
	if !stillArriving {
		if err := l.all.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		return func() { l.all.Release(1) }, nil
	}
	if err := l.arriving.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := l.all.Acquire(ctx, 1); err != nil {
		l.arriving.Release(1)
		return nil, err
	}
	return func() {
		l.all.Release(1)
		l.arriving.Release(1)
	}, nil
}

// A feedBody is the decoded body of a fetch. It earns time by making progress, so a large feed can finish and a trickle
// cannot hold on. Progress is the lesser of the bytes received and the bytes decoded: a few bytes can decode to
// megabytes, and an endless stream can decode to nothing.
type feedBody struct {
	x       *exchange
	decoder *httpreply.Decoder // nil for a plain body
	release func()             // frees its place among the large decoders, if it has one

	decoded, credited int64
}

// openBody takes over an exchange whose body is the document that was asked for.
func (c *Client) openBody(ctx context.Context, x *exchange) (*feedBody, error) {
	body := &feedBody{x: x}
	if err := c.startDecoding(ctx, body); err != nil {
		body.Close()
		return nil, err
	}
	return body, nil
}

func (c *Client) startDecoding(ctx context.Context, body *feedBody) error {
	x := body.x
	if x.res.ContentLength == 0 {
		return nil
	}
	encoding, err := httpreply.EncodingOf(x.res.Header)
	if err != nil {
		return cloud.Failf(cloud.CauseBroken, "%v", err)
	}
	if encoding == "" {
		return nil
	}
	var encoded io.Reader = x
	if encoding.HasLargeWindow() {
		start, err := x.readUpTo(readAhead)
		if err != nil {
			return decodeFailure(err)
		}
		encoded = bytes.NewReader(start)
		if !x.complete {
			encoded = io.MultiReader(encoded, x)
		}
		body.release, err = c.awaitLargeDecoder(ctx, x)
		if err != nil {
			return err
		}
	}
	body.decoder, err = encoding.NewDecoder(encoded)
	return decodeFailure(err)
}

// awaitLargeDecoder takes a place among the large decoders. The wait is not counted against the server.
func (c *Client) awaitLargeDecoder(ctx context.Context, x *exchange) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	start := time.Now()
	x.conn.allow(c.timeout)
	release, err = c.largeDecoders.acquire(ctx, !x.complete)
	x.conn.allow(time.Since(start) - c.timeout)
	if err != nil {
		return nil, cloud.Failf(cloud.CauseInternal, "the cloud was decoding too many other feeds in br or zstd")
	}
	return release, nil
}

func (b *feedBody) Read(p []byte) (n int, err error) {
	if b.decoder == nil {
		n, err = b.x.Read(p)
	} else {
		n, err = b.decoder.Read(p)
	}
	b.decoded += int64(n)
	progress := min(b.decoded, b.x.received)
	b.x.conn.allow(timeFor(int(progress - b.credited)))
	b.credited = progress
	if err == io.EOF { //nolint:errorlint // a Reader's end is io.EOF itself
		return n, err
	}
	return n, decodeFailure(err)
}

func (b *feedBody) Close() error {
	if b.decoder != nil {
		b.decoder.Close()
	}
	if b.release != nil {
		b.release()
	}
	b.x.Close()
	return nil
}

// decodeFailure passes on the failure of a decoder's connection, and blames any other error on the encoding.
func decodeFailure(err error) error {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*cloud.Failure](err); ok {
		return f
	}
	return cloud.Failf(cloud.CauseBroken, "its compressed body is damaged")
}
