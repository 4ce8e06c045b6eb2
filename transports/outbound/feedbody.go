package outbound

import (
	"context"
	"errors"
	"io"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httpreply"
)

// maxLargeDecoders bounds the bodies in br or zstd that are decoded at once. Each may take up to 16 MiB, and only
// servers that ignore Accept-Encoding send them.
const maxLargeDecoders = 4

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
	if len(encoding) == 0 {
		return nil
	}
	if encoding.HasLargeWindow() {
		if err := c.awaitLargeDecoder(ctx, x.conn); err != nil {
			return err
		}
		body.release = func() { c.largeDecoders.Release(1) }
	}
	body.decoder, err = encoding.NewDecoder(x)
	return decodeFailure(err)
}

// awaitLargeDecoder takes a place among the large decoders. The wait is not counted against the server.
func (c *Client) awaitLargeDecoder(ctx context.Context, conn *conn) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	start := time.Now()
	conn.allow(c.timeout)
	err := c.largeDecoders.Acquire(ctx, 1)
	conn.allow(time.Since(start) - c.timeout)
	if err != nil {
		return cloud.Failf(cloud.CauseInternal, "the cloud was decoding too many other feeds in br or zstd")
	}
	return nil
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
