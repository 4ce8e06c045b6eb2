package transports

import (
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"rsscloud/cloud"
)

const (
	callsPerSecond = 100
	callBurst      = 2000
	// knownNetworks bounds the memory for rates. The cache keeps the most frequent callers, which are those that matter.
	knownNetworks = 20_000

	maxInProgress = 512
	// fairShare is how many calls one network may have in progress once half of all places are taken. Without it,
	// one caller whose callbacks hang could hold every place while staying inside its rate.
	fairShare = 32
)

// An allowance is what one network has used.
type allowance struct {
	rate       *rate.Limiter
	inProgress atomic.Int32
	calls      tally
}

// allowances holds each network's allowance.
type allowances struct {
	cache *otter.Cache[netip.Prefix, *allowance]
}

func newAllowances() allowances {
	return allowances{otter.Must(&otter.Options[netip.Prefix, *allowance]{MaximumSize: knownNetworks})}
}

// charge counts one call against the caller's rate. It returns the caller's allowance, or nil if it is unlimited.
func (a allowances) charge(caller cloud.Caller, now time.Time) (*allowance, error) {
	if caller.Unlimited {
		return nil, nil
	}
	own, known := a.cache.GetIfPresent(caller.Network())
	if !known {
		own, _ = a.cache.SetIfAbsent(caller.Network(), &allowance{rate: rate.NewLimiter(callsPerSecond, callBurst)})
	}
	own.calls.add(now)
	if own.rate.AllowN(now, 1) {
		return own, nil
	}
	err := cloud.Errorf(cloud.Limited, "%s is past the limit of %d calls a second, in bursts of %d; the operator can lift it with --unlimited",
		caller.Network(), callsPerSecond, callBurst)
	if caller.Proxied {
		err.Message += ", or, if that is a proxy, name it with --trusted-proxy"
	}
	err.RetryAfter = time.Second
	return nil, err
}

// A room holds a bounded number of calls in progress. Past that, refusing at once is kinder than queueing.
type room struct{ inProgress atomic.Int32 }

// enter takes a place for a caller with this allowance, who must leave unless it is refused.
func (r *room) enter(own *allowance) error {
	all := r.inProgress.Add(1)
	greedy := own != nil && own.inProgress.Add(1) > fairShare && all > maxInProgress/2
	if all <= maxInProgress && !greedy {
		return nil
	}
	r.leave(own)
	err := cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d calls in progress; try again in a moment", maxInProgress)
	if greedy {
		err = cloud.Errorf(cloud.Busy, "the cloud is busy, and this address is past its share of %d calls in progress; "+
			"the operator can lift that with --unlimited", fairShare)
	}
	err.RetryAfter = time.Second
	return err
}

func (r *room) leave(own *allowance) {
	r.inProgress.Add(-1)
	if own != nil {
		own.inProgress.Add(-1)
	}
}
