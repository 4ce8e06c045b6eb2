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
	// maxNetworks bounds the usage table. Its cache keeps the most frequent callers, which are those that need limiting.
	maxNetworks = 20_000

	maxInProgress = 512
	// fairShare is how many calls one network may have in progress once half of all places are taken. Without it,
	// one caller whose callbacks hang could hold every place while staying inside its rate.
	fairShare = 32
)

// A networkUsage is what one network has used.
type networkUsage struct {
	rate       *rate.Limiter
	inProgress atomic.Int32
	calls      callCounter
}

// A usageTable holds each network's usage.
type usageTable struct {
	cache *otter.Cache[netip.Prefix, *networkUsage]
}

func newUsageTable() usageTable {
	return usageTable{otter.Must(&otter.Options[netip.Prefix, *networkUsage]{MaximumSize: maxNetworks})}
}

// charge counts one call against the caller's rate. It returns the usage of the caller's network, or nil if the
// caller is unlimited.
func (u usageTable) charge(caller cloud.Caller, now time.Time) (*networkUsage, error) {
	if caller.Unlimited {
		return nil, nil
	}
	usage, known := u.cache.GetIfPresent(caller.Network())
	if !known {
		usage, _ = u.cache.SetIfAbsent(caller.Network(), &networkUsage{rate: rate.NewLimiter(callsPerSecond, callBurst)})
	}
	usage.calls.add(now)
	if usage.rate.AllowN(now, 1) {
		return usage, nil
	}
	err := cloud.Errorf(cloud.Limited, "%s is past the limit of %d calls a second, in bursts of %d; the operator can lift it with --unlimited",
		caller.Network(), callsPerSecond, callBurst)
	if caller.Proxied {
		err.Message += ", or, if that is a proxy, name it with --trusted-proxy"
	}
	err.RetryAfter = time.Second
	return nil, err
}

// A concurrencyLimit bounds the number of calls in progress. Further calls are refused at once, which serves their
// callers better than a wait in a queue.
type concurrencyLimit struct{ inProgress atomic.Int32 }

// enter takes a place for a call, whose usage is nil if its caller is unlimited. If enter succeeds, leave must follow.
func (l *concurrencyLimit) enter(usage *networkUsage) error {
	all := l.inProgress.Add(1)
	overShare := false
	if usage != nil {
		fromNetwork := usage.inProgress.Add(1)
		overShare = fromNetwork > fairShare && all > maxInProgress/2
	}
	if all <= maxInProgress && !overShare {
		return nil
	}
	l.leave(usage)
	err := cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d calls in progress; try again in a moment", maxInProgress)
	if overShare {
		err = cloud.Errorf(cloud.Busy, "the cloud is busy, and this address is past its share of %d calls in progress; "+
			"the operator can lift that with --unlimited", fairShare)
	}
	err.RetryAfter = time.Second
	return err
}

func (l *concurrencyLimit) leave(usage *networkUsage) {
	l.inProgress.Add(-1)
	if usage != nil {
		usage.inProgress.Add(-1)
	}
}
