package cloud

import (
	"errors"
	"fmt"
	"time"
)

// Code says why a call was refused, so that a transport can pick its protocol's reply.
type Code uint8

// The reasons for a refusal.
const (
	Internal     Code = iota // a fault of ours; the details are for the log alone
	Invalid                  // the call itself is wrong
	Forbidden                // the feed is outside --topics, or its address is not allowed
	Unreadable               // the feed could not be read
	NoConsent                // the callback did not pass its test
	Limited                  // the caller is past a stated limit
	Busy                     // the cloud is overloaded, stopping, or cannot store the call
	NotFound                 // the cloud does not have what was asked for
	Unauthorized             // the call needs a token, and has none that is valid
)

// An Error is a refusal. Its message names the cause and is safe to show to the caller.
type Error struct {
	Code       Code
	Message    string
	RetryAfter time.Duration // when to call again, if that would help
	Err        error         // what lies beneath, if anything; often a *Failure
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Err }

// Errorf makes a refusal.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the refusal in err. Any other error becomes an Internal one that hides its details.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Internal, Message: "internal error", Err: err}
}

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
)

// The HTTP statuses that the core acts on.
const (
	statusNotFound        = 404
	statusGone            = 410
	statusTooManyRequests = 429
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
