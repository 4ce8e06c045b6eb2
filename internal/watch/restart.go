package watch

import (
	"context"
	"net"
	"slices"
	"time"

	"rsscloud/internal/wait"
)

const (
	// heartbeat is how often a session looks for a reason to restart.
	heartbeat = 2 * time.Second
	// maxHeartbeatGap is the time between heartbeats, by the wall clock, beyond which the machine must have been asleep.
	// Go's timers stand still while it sleeps.
	maxHeartbeatGap = 30 * time.Second
	// maxPlanAge is how long feeds are assumed to stay with their clouds.
	maxPlanAge = 24 * time.Hour
)

// A restartReason is an error that ends a session, so that a new session chooses its modes again.
type restartReason struct {
	message string
	replan  bool // whether to find the feeds' clouds again too
}

func (r *restartReason) Error() string { return r.message }

// awaitRestartReason returns when the plan is old, or when connections and callbacks may have died without an error.
func awaitRestartReason(ctx context.Context, p *plan) error {
	firstAddresses := localAddresses()
	for {
		before := wallClock()
		if !wait.Sleep(ctx, heartbeat) {
			return ctx.Err()
		}
		now := wallClock()
		switch {
		case now.Sub(p.madeAt).Abs() > maxPlanAge:
			return &restartReason{message: "feeds may have changed their clouds since yesterday", replan: true}
		case now.Sub(before) > maxHeartbeatGap:
			return &restartReason{message: "this machine has been asleep"}
		case !slices.Equal(firstAddresses, localAddresses()):
			return &restartReason{message: "this machine's addresses have changed"}
		}
	}
}

// wallClock returns the time without its monotonic reading, which does not count the time that the machine slept.
func wallClock() time.Time { return time.Now().Round(0) }

// localAddresses returns this machine's addresses in order. It leaves out the link-local ones, which come and go with
// every container.
func localAddresses() []string {
	addrs, _ := net.InterfaceAddrs() // If this fails, timeouts still find a dead connection.
	var all []string
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			all = append(all, network.IP.String())
		}
	}
	slices.Sort(all)
	return all
}
