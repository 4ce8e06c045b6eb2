package transports

import (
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
)

// A bodyReader reads calls' bodies within the limits.
type bodyReader struct {
	timeout time.Duration
	large   atomic.Int32
}

func (b *bodyReader) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	if r.ContentLength > maxBody {
		return nil, b.refusal(&http.MaxBytesError{})
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, smallBody))
	if err == nil && len(body) == smallBody {
		defer b.large.Add(-1)
		if b.large.Add(1) > maxLargeBodies {
			return nil, cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d large calls arriving at once; try again in a moment", maxLargeBodies)
		}
		var rest []byte
		rest, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody-smallBody))
		body = append(body, rest...)
	}
	if err != nil {
		return nil, b.refusal(err)
	}
	return body, nil
}

func (b *bodyReader) refusal(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return inbound.Errorf(http.StatusRequestEntityTooLarge, "the call's body is past the limit of %d MiB", maxBody>>20)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return inbound.Errorf(http.StatusRequestTimeout, "the call's body did not arrive within the limit of %s", b.timeout)
	}
	return inbound.Errorf(http.StatusBadRequest, "the call's body was cut short or wrongly framed")
}
