// Package hostqueue makes the calls to subscribers and to other servers. It queues them by host, so that a slow or dead
// host holds up no other, and by urgency, so that a large fan-out holds up no small one.
package hostqueue

import (
	"context"

	"rsscloud/cloud"
)

// A Class is how urgent a call is. Lower classes go first.
type Class uint8

// The classes.
const (
	Consent Class = iota // someone is waiting for the answer
	Small                // a fan-out to a few subscribers
	Bulk                 // a large fan-out
	Retry
	silent // the dispatcher moves a notification here if its host has stopped answering
	classes
)

// A Call is one attempt to reach a host.
type Call interface {
	// Host returns a cloud.Origin, which includes the scheme and port: a name's port 80 may be closed while 443 works.
	Host() string
	Make(context.Context) error
	// Done is given the result of Make, or the *cloud.Failure because of which Make was never called. It must not block.
	Done(error)
}

// Do queues a function that calls a URL, and waits for its result. If ctx ends first, the function may still run.
func (d *Dispatcher) Do(ctx context.Context, class Class, url string, do func(context.Context) error) error {
	call := &funcCall{origin: cloud.Origin(url), do: do, result: make(chan error, 1)}
	d.Submit(class, call)
	select {
	case err := <-call.result:
		return err
	case <-ctx.Done():
		return cloud.Failf(cloud.CauseTimeout, "its turn or its answer has not come yet")
	}
}

type funcCall struct {
	origin string
	do     func(context.Context) error
	result chan error
}

func (c *funcCall) Host() string                   { return c.origin }
func (c *funcCall) Make(ctx context.Context) error { return c.do(ctx) }
func (c *funcCall) Done(err error)                 { c.result <- err }
