package transports

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

const (
	maxBody     = 1 << 20
	bodyTimeout = 10 * time.Second

	// Only maxLargeBodies bodies larger than smallBody may be arriving at once. Otherwise, callers who stop just
	// short of the end could fill memory.
	smallBody      = 32 << 10
	maxLargeBodies = 64

	// Documents, such as lists of feeds, have limits of their own.
	maxDocument       = 16 << 20
	documentTimeout   = 45 * time.Second
	maxLargeDocuments = 8
)

// A bodyReader reads calls' bodies within the limits.
type bodyReader struct {
	timeout  time.Duration
	maxBytes int64
	maxLarge int32
	large    atomic.Int32 // how many large bodies are arriving
}

func (b *bodyReader) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	if r.ContentLength > b.maxBytes {
		return nil, b.refusal(&http.MaxBytesError{})
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, smallBody))
	if err != nil {
		return nil, b.refusal(err)
	}
	if len(start) < smallBody {
		return start, nil
	}

	arriving := b.large.Add(1)
	defer b.large.Add(-1)
	if arriving > b.maxLarge {
		return nil, cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d large calls arriving at once; try again in a moment", b.maxLarge)
	}
	rest := http.MaxBytesReader(w, r.Body, b.maxBytes-smallBody)
	body, err := readRest(start, rest, r.ContentLength)
	if err != nil {
		return nil, b.refusal(err)
	}
	return body, nil
}

// readRest returns start followed by the rest of a body. If the length is known, it reads into a buffer of that size
// and never grows it, because a copy of many megabytes can't be preempted, and holds up every goroutine while the
// garbage collector waits for it.
func readRest(start []byte, rest io.Reader, length int64) ([]byte, error) {
	if length < 0 {
		return io.ReadAll(io.MultiReader(bytes.NewReader(start), rest))
	}
	body := make([]byte, length)
	copied := copy(body, start)
	_, err := io.ReadFull(rest, body[copied:])
	return body, err
}

// refusal turns an error in reading a body into the error that the caller sees.
func (b *bodyReader) refusal(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return inbound.Errorf(http.StatusRequestEntityTooLarge, "the call's body is past the limit of %d MiB", b.maxBytes>>20)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return inbound.Errorf(http.StatusRequestTimeout, "the call's body did not arrive within the limit of %s", b.timeout)
	}
	return inbound.Errorf(http.StatusBadRequest, "the call's body was cut short or wrongly framed")
}
