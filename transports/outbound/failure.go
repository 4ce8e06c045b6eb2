package outbound

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httptime"
)

// The texts here are shown in public history, so none repeats what the other side sent or names an address.

func statusFailure(res *http.Response) *cloud.Failure {
	return &cloud.Failure{
		Cause:      cloud.CauseStatus,
		Status:     res.StatusCode,
		RetryAfter: httptime.RetryAfter(res.Header),
		Detail:     strings.TrimSpace("it answered " + strconv.Itoa(res.StatusCode) + " " + http.StatusText(res.StatusCode)),
	}
}

func ioFailure(err error) *cloud.Failure {
	switch {
	case errors.Is(err, net.ErrClosed): // by a patrol
		return cloud.Failf(cloud.CauseTimeout, "it timed out before its answer was complete")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return cloud.Failf(cloud.CauseBroken, "it closed the connection before its answer was complete")
	}
	return cloud.Failf(cloud.CauseBroken, "its answer was not valid HTTP")
}
