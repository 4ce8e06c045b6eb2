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

	// Few bodies may be large and unfinished at once, or callers who stop just short of the end could fill memory.
	smallBody      = 32 << 10
	maxLargeBodies = 64

	// The same for documents, such as lists of feeds.
	maxDocument       = 16 << 20
	documentTimeout   = 45 * time.Second
	maxLargeDocuments = 8
)

// A bodyReader reads calls' bodies within the limits.
type bodyReader struct {
	timeout  time.Duration
	maxBytes int64
	maxLarge int32
	large    atomic.Int32
}

func (b *bodyReader) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	if r.ContentLength > b.maxBytes {
		return nil, b.refusal(&http.MaxBytesError{})
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, smallBody))
	if err == nil && len(body) == smallBody {
		defer b.large.Add(-1)
		if b.large.Add(1) > b.maxLarge {
			return nil, cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d large calls arriving at once; try again in a moment", b.maxLarge)
		}
		body, err = readRest(body, http.MaxBytesReader(w, r.Body, b.maxBytes-smallBody), r.ContentLength)
	}
	if err != nil {
		return nil, b.refusal(err)
	}
	return body, nil
}

// readRest reads a body of known length straight into its place: a copy of many megabytes can't be preempted, and
// holds up every goroutine if the collector is waiting for it.
func readRest(start []byte, rest io.Reader, length int64) ([]byte, error) {
	if length < 0 {
		return io.ReadAll(io.MultiReader(bytes.NewReader(start), rest))
	}
	body := make([]byte, length)
	_, err := io.ReadFull(rest, body[copy(body, start):])
	return body, err
}

func (b *bodyReader) refusal(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return inbound.Errorf(http.StatusRequestEntityTooLarge, "the call's body is past the limit of %d MiB", b.maxBytes>>20)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return inbound.Errorf(http.StatusRequestTimeout, "the call's body did not arrive within the limit of %s", b.timeout)
	}
	return inbound.Errorf(http.StatusBadRequest, "the call's body was cut short or wrongly framed")
}
