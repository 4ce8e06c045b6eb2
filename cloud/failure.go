package cloud

import (
	"errors"
	"fmt"
	"time"
)

// Cause is one of a small, fixed set of reasons for which an outgoing request fails.
type Cause string

// The causes of a Failure.
const (
	CauseBlocked     Cause = "blocked"     // the address guard refused it
	CauseUnreachable Cause = "unreachable" // no connection could be made
	CauseTLS         Cause = "tls"         // the handshake or the certificate was bad
	CauseTimeout     Cause = "timeout"     // connected, but no whole answer in time
	CauseBroken      Cause = "broken"      // the connection broke, or the answer was not HTTP
	CauseStatus      Cause = "status"      // an HTTP status that means failure
	CauseRejected    Cause = "rejected"    // a 2xx whose body says no: a fault, a wrong challenge, no feed
	CauseTooLarge    Cause = "too-large"   // past the size limit
	CauseBacklog     Cause = "backlog"     // its host has too many notifications waiting already
	CauseExpired     Cause = "expired"     // its lease has run out
	CauseInternal    Cause = "internal"    // the cloud could not make the request
	CauseOffline     Cause = "offline"     // this node can't send in the protocol just now, so no attempt was made
)

// The HTTP statuses that the core acts on.
const (
	StatusOK              = 200
	StatusNotModified     = 304
	StatusNotFound        = 404
	StatusGone            = 410
	StatusTooManyRequests = 429
)

// A Failure is why one outgoing request did not succeed.
type Failure struct {
	Cause      Cause
	Status     int           // the HTTP status, if one came
	RetryAfter time.Duration // what the other side asked for, if anything
	// Detail is a clause for people, such as "it answered 404 Not Found". It may name a host and port, but never a
	// path or query, which can hold secrets.
	Detail string
}

func (f *Failure) Error() string { return f.Detail }

// Failf makes a Failure.
func Failf(cause Cause, format string, args ...any) *Failure {
	return &Failure{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// AsFailure returns the Failure in err; any other error is the cloud's own.
func AsFailure(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return &Failure{Cause: CauseInternal, Detail: AsError(err).Message}
}

// MaxRetryAfter is the longest wait that a stranger's header can ask for, by Retry-After or by a cache's lifetime.
const MaxRetryAfter = 24 * time.Hour
