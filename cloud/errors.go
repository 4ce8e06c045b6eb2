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

// HasCode reports whether err is an error that AsError gives this code.
func HasCode(err error, code Code) bool { return err != nil && AsError(err).Code == code }

// ErrStopping is the refusal of a cloud that is shutting down.
var ErrStopping = &Error{Code: Busy, Message: "the cloud is stopping", RetryAfter: 5 * time.Second}

// OnlyBusy returns err if it is Busy, and otherwise nil. It is for work that has been accepted unless the cloud itself
// has failed.
func OnlyBusy(err error) error {
	if HasCode(err, Busy) {
		return err
	}
	return nil
}
