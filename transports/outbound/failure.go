package outbound

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"rsscloud/cloud"
)

// The texts here are shown in public history, so none repeats what the other side sent or names an address.

func statusFailure(res *http.Response) *cloud.Failure {
	return &cloud.Failure{
		Cause:      cloud.CauseStatus,
		Status:     res.StatusCode,
		RetryAfter: retryAfter(res.Header.Get("Retry-After")),
		Detail:     strings.TrimSpace("it answered " + strconv.Itoa(res.StatusCode) + " " + http.StatusText(res.StatusCode)),
	}
}

// retryAfter reads both forms of RFC 9110 section 10.2.3.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(date))
	}
	return seconds(header)
}

// seconds reads a header's count of seconds; what is no such count is zero.
func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(strings.Trim(text, ` "`), 10, 31) // too large a number gives the largest
	return time.Duration(n) * time.Second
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
