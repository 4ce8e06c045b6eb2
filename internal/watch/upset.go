package watch

import (
	"context"
	"net"
	"slices"
	"time"
)

const (
	heartbeat = 2 * time.Second
	// A heartbeat that is this late by the wall clock means that the machine slept. Go's timers stand still meanwhile.
	sleepSign = 30 * time.Second
)

// awaitUpset returns when connections and callbacks may have gone dead without a word, or the plan is old.
func awaitUpset(ctx context.Context, p *plan) error {
	for before := addresses(); ; {
		last := time.Now().Round(0)
		if pause(ctx, heartbeat); ctx.Err() != nil {
			return ctx.Err()
		}
		switch now := time.Now().Round(0); {
		case now.Sub(p.made).Abs() > planLife:
			return &upset{why: "feeds may have changed their clouds since yesterday", replan: true}
		case now.Sub(last) > sleepSign:
			return &upset{why: "this machine has been asleep"}
		case !slices.Equal(before, addresses()):
			return &upset{why: "this machine's addresses have changed"}
		}
	}
}

// addresses leaves out the link-local ones, which come and go with every container.
func addresses() (all []string) {
	addrs, _ := net.InterfaceAddrs() // without them, timeouts still find a dead connection
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			all = append(all, network.IP.String())
		}
	}
	slices.Sort(all)
	return all
}
