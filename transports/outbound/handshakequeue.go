package outbound

import (
	"context"
	"time"
)

// handshakesPerPoll is how many background handshakes may start between two looks at the network. Each takes about
// half a millisecond of processor time, and three times that for a chain that has not been verified.
const handshakesPerPoll = 2

// A handshakeQueue starts the TLS handshakes of background requests no faster than the processor can finish them. Go's
// scheduler has no priorities, and seldom looks at the network while goroutines are ready to run. If a large fan-out
// began thousands of handshakes at once, every step of every other request would wait behind all of them.
type handshakeQueue struct {
	turn    chan struct{} // holds a value while a request is at the front of the queue
	started int
	poller  networkPoller
}

func newHandshakeQueue() *handshakeQueue { return &handshakeQueue{turn: make(chan struct{}, 1)} }

// wait returns when the caller may start a handshake, or when ctx has ended. After maxWait the caller may start out of
// turn, because its connection is already open and the server will not keep a silent one for long.
func (q *handshakeQueue) wait(ctx context.Context, maxWait time.Duration) error {
	select {
	case q.turn <- struct{}{}:
	case <-time.After(maxWait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-q.turn }()
	q.started++
	if q.started%handshakesPerPoll == 0 {
		q.poller.awaitPoll()
	}
	return nil
}

func (q *handshakeQueue) close() {
	q.turn <- struct{}{}
	defer func() { <-q.turn }()
	q.poller.close()
}
