// Package inbound holds what the router, the protocols' handlers and the Go client's callbacks share: an incoming
// call, its form, and how it is refused.
package inbound

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
)

// Content types of replies and notifications.
const (
	XML      = "text/xml; charset=utf-8"
	JSON     = "application/json"
	Text     = "text/plain; charset=utf-8"
	FormType = "application/x-www-form-urlencoded"
)

// A Call is a request that has passed the limits, with its whole body.
type Call struct {
	Request *http.Request
	Caller  cloud.Caller
	Body    []byte
	Hub     *cloud.Hub // the branded hub that was called, if any
}

// ContentType returns the Content-Type of the call's body.
func (c Call) ContentType() string { return c.Request.Header.Get("Content-Type") }

// Serve answers a call. For a refusal that the core has not logged, it writes nothing and returns the error. The
// router then logs the error and passes it to the route's Refuse.
type Serve func(w http.ResponseWriter, call Call) error

// Refuse answers with err in the route's own protocol.
type Refuse func(w http.ResponseWriter, r *http.Request, err error)

// A statusError is the cause of a refusal that Errorf made.
type statusError int

func (s statusError) Error() string { return http.StatusText(int(s)) }

// Errorf makes a refusal that has the same HTTP status in every protocol.
func Errorf(status int, format string, args ...any) error {
	return &cloud.Error{Code: cloud.Invalid, Message: fmt.Sprintf(format, args...), Err: statusError(status)}
}

// Status returns the HTTP status for err.
func Status(err error) int {
	if status, ok := errors.AsType[statusError](err); ok {
		return int(status)
	}
	switch cloud.AsError(err).Code {
	case cloud.Invalid:
		return http.StatusBadRequest
	case cloud.Unauthorized:
		return http.StatusUnauthorized
	case cloud.Forbidden:
		return http.StatusForbidden
	case cloud.Unreadable:
		return http.StatusBadGateway
	case cloud.NoConsent:
		return http.StatusConflict
	case cloud.Limited:
		return http.StatusTooManyRequests
	case cloud.Busy:
		return http.StatusServiceUnavailable
	case cloud.NotFound:
		return http.StatusNotFound
	default:
		return http.StatusInternalServerError
	}
}

// StatusOr is Status for protocols that report ordinary failures in the body, under one usual status. A call that
// was refused before it was understood, or that is worth repeating, still gets a status of its own.
func StatusOr(usual int, err error) int {
	if err == nil {
		return usual
	}
	_, hasOwnStatus := errors.AsType[statusError](err)
	if hasOwnStatus || worthRepeating(cloud.AsError(err)) {
		return Status(err)
	}
	return usual
}

func worthRepeating(e *cloud.Error) bool {
	if e.Code == cloud.Limited {
		return e.RetryAfter > 0
	}
	return e.Code == cloud.Busy || e.Code == cloud.Internal
}

// Reply sends a whole answer.
func Reply(w http.ResponseWriter, status int, contentType, body string) {
	w.Header()["Content-Type"] = []string{contentType}
	w.Header()["X-Content-Type-Options"] = []string{"nosniff"}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // This fails only if the caller has left.
}

// ReplyError sends a refusal, and says when to call again if that would help.
func ReplyError(w http.ResponseWriter, err error, status int, contentType, body string) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		seconds := math.Ceil(retryAfter(cloud.AsError(err)).Seconds())
		w.Header().Set("Retry-After", strconv.Itoa(int(seconds)))
	}
	Reply(w, status, contentType, body)
}

func retryAfter(e *cloud.Error) time.Duration {
	switch {
	case e.RetryAfter > 0:
		return e.RetryAfter
	case e.Code == cloud.Limited:
		return time.Hour // A quota frees up only as leases end.
	default:
		return time.Second
	}
}

// RefuseText is the Refuse of routes that answer in plain text.
func RefuseText(w http.ResponseWriter, _ *http.Request, err error) {
	ReplyError(w, err, Status(err), Text, cloud.AsError(err).Message+"\n")
}

// Clip shortens text from another party, so that it can be quoted in a message or a log line.
func Clip(s string) string {
	const maxBytes = 160
	if len(s) <= maxBytes {
		return s
	}
	return strings.ToValidUTF8(s[:maxBytes], "") + "..."
}
