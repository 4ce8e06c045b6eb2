package rsscloud

import (
	"rsscloud/cloud"
	"rsscloud/transports/internal/restwire"
)

// A Result is the core's answer to a call, in the words that the caller is sent.
type Result struct {
	Message string
	Err     error        // nil on success; otherwise a *cloud.Error with the same message
	Feeds   []FeedResult // for a registration of several URLs, the outcome for each
}

// A FeedResult is the outcome for one URL of a registration.
type FeedResult = restwire.FeedResult

// Failed returns the result of a refused call.
func Failed(err error) Result { return Result{Message: cloud.AsError(err).Message, Err: err} }
