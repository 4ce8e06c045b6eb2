package cloud

import "context"

// An awaitedCall is no notification, but waits for its host's turn like one.
type awaitedCall struct {
	origin string
	do     func(context.Context) error
	result chan error
}

func (a *awaitedCall) host() string                   { return a.origin }
func (a *awaitedCall) make(ctx context.Context) error { return a.do(ctx) }
func (a *awaitedCall) done(err error)                 { a.result <- err }

// inTurn has do call a URL in its host's turn. If ctx ends first, that may still happen.
func (c *Cloud) inTurn(ctx context.Context, cl class, url string, do func(context.Context) error) error {
	a := &awaitedCall{origin: Origin(url), do: do, result: make(chan error, 1)}
	c.dispatcher.submit(cl, a)
	select {
	case err := <-a.result:
		return err
	case <-ctx.Done():
		return Failf(CauseTimeout, "its turn or its answer has not come yet")
	}
}
