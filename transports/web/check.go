package web

import (
	"context"
	"net/netip"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/diagnose"
	"rsscloud/internal/rates"
	"rsscloud/transports/client"
)

// A diagnosis makes up to a dozen requests for a stranger, and holds what they return in memory.
const (
	// MaxCheckedFeed is the most bytes of a feed that the console's check reads.
	MaxCheckedFeed = 8 << 20
	checksAtOnce   = 4
	checkTimeout   = 20 * time.Second
	checkInterval  = 10 * time.Second // for each network
	checkBurst     = 6
)

// A checker rations diagnoses.
type checker struct {
	rates   *rates.Limiter[netip.Prefix]
	running chan struct{}
}

func newChecker() checker {
	return checker{rates.New[netip.Prefix](checkInterval, checkBurst, 5000), make(chan struct{}, checksAtOnce)}
}

// enter takes a place, which the caller must give back by receiving from running.
func (c checker) enter(from cloud.Caller, now time.Time) error {
	if !from.Unlimited && !c.rates.Allow(from.Network(), now) {
		err := cloud.Errorf(cloud.Limited, "this address may check a feed every %v, unless the cloud's --unlimited includes it; `rsscloud check` has no limit", checkInterval)
		err.RetryAfter = checkInterval
		return err
	}
	select {
	case c.running <- struct{}{}:
		return nil
	default:
		return cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d checks at once; try again in a moment", checksAtOnce)
	}
}

func (h *Handler) checkPage() page {
	return page{
		path: "/feed/check", api: "/api/check", template: "check.html", form: true,
		post: does(h.check, "Fetch a feed, and test its tags, caching, clouds and hubs", feedParam),
	}
}

func (h *Handler) check(r request) (diagnose.Report, error) {
	url, err := h.core.Reports.Admit(r.form.Get("url"))
	if err == nil {
		err = h.checker().enter(r.Caller, h.core.Now())
	}
	if err != nil {
		return diagnose.Report{}, err
	}
	defer func() { <-h.checker().running }()
	ctx, cancel := context.WithTimeout(r.context(), checkTimeout)
	defer cancel()
	return diagnose.Feed(ctx, url, diagnose.Options{
		Client: client.Client{Transport: h.config.Transport, MaxFeed: MaxCheckedFeed}, Suggest: h.config.PublicURL, SuggestPort: h.config.CloudPort,
	}), nil
}
