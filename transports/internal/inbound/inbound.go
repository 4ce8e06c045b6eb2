// Package inbound holds what the router and the protocols' handlers share: a call, its form, and how it is refused.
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

// Serve answers a call. It returns an error, having written nothing, for a refusal that the core has not logged;
// the router logs that and passes it to the route's Refuse.
type Serve func(w http.ResponseWriter, call Call) error

// Refuse answers with err in the route's own protocol.
type Refuse func(w http.ResponseWriter, r *http.Request, err error)

type statusError int

func (s statusError) Error() string { return http.StatusText(int(s)) }

// Errorf makes a refusal that has the same HTTP status in every protocol.
func Errorf(status int, format string, args ...any) error {
	return &cloud.Error{Code: cloud.Invalid, Message: fmt.Sprintf(format, args...), Err: statusError(status)}
}

// Status is the HTTP status that says what err says.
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
// was never judged, or that is worth repeating, still gets a status of its own.
func StatusOr(usual int, err error) int {
	if err == nil {
		return usual
	}
	_, fixed := errors.AsType[statusError](err)
	e := cloud.AsError(err)
	if fixed || e.Code == cloud.Busy || e.Code == cloud.Internal || e.Code == cloud.Limited && e.RetryAfter > 0 {
		return Status(err)
	}
	return usual
}

// Reply sends a whole answer.
func Reply(w http.ResponseWriter, status int, contentType, body string) {
	w.Header()["Content-Type"] = []string{contentType}
	w.Header()["X-Content-Type-Options"] = []string{"nosniff"}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // a caller that has left can be told nothing
}

// ReplyError sends a refusal, and says when to call again if that would help.
func ReplyError(w http.ResponseWriter, err error, status int, contentType, body string) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		e := cloud.AsError(err)
		wait := e.RetryAfter
		switch {
		case wait > 0:
		case e.Code == cloud.Limited:
			wait = time.Hour // a quota frees up only as leases end
		default:
			wait = time.Second
		}
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	Reply(w, status, contentType, body)
}

// RefuseText is the Refuse of routes that answer in plain text.
func RefuseText(w http.ResponseWriter, _ *http.Request, err error) {
	ReplyError(w, err, Status(err), Text, cloud.AsError(err).Message+"\n")
}

// Clip shortens a stranger's text to what a message or a log line can afford.
func Clip(s string) string {
	const most = 160
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

// Preferred returns the offer that an Accept or Accept-Encoding header names with the highest weight, or "" if it
// names none. Wildcards state no preference.
func Preferred(header []string, offers ...string) string {
	best, bestWeight := "", 0.0
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(header, ",")), ",") {
		name, parameters, _ := strings.Cut(item, ";")
		weight := 1.0
		for parameter := range strings.SplitSeq(parameters, ";") {
			if q, ok := strings.CutPrefix(strings.TrimSpace(parameter), "q="); ok {
				weight, _ = strconv.ParseFloat(q, 64)
			}
		}
		for _, offer := range offers {
			if strings.TrimSpace(name) == offer && weight > bestWeight {
				best, bestWeight = offer, weight
			}
		}
	}
	return best
}
