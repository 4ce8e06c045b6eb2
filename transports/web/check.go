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

// A diagnosis makes up to a dozen requests for an anonymous caller and holds the responses in memory, so it is limited.
const (
	// MaxCheckedFeed is the most bytes of a feed that the console's check reads.
	MaxCheckedFeed = 8 << 20

	maxRunningDiagnoses = 4
	diagnosisTimeout    = 20 * time.Second

	// Each network may start diagnosisBurst diagnoses at once, and then one in every diagnosisInterval.
	diagnosisInterval  = 10 * time.Second
	diagnosisBurst     = 6
	maxLimitedNetworks = 5000 // how many networks the rate limiter remembers
)

// A diagnosisLimiter limits how often each network may start a diagnosis, and how many run at once.
type diagnosisLimiter struct {
	rates   *rates.Limiter[netip.Prefix]
	running chan struct{} // holds one value for each diagnosis that is running
}

func newDiagnosisLimiter() diagnosisLimiter {
	return diagnosisLimiter{
		rates:   rates.New[netip.Prefix](diagnosisInterval, diagnosisBurst, maxLimitedNetworks),
		running: make(chan struct{}, maxRunningDiagnoses),
	}
}

// acquire reserves a slot for one diagnosis. If it succeeds, release must be called afterwards.
func (l diagnosisLimiter) acquire(from cloud.Caller, now time.Time) error {
	if !from.Unlimited && !l.rates.Allow(from.Network(), now) {
		err := cloud.Errorf(cloud.Limited, "this address may check a feed every %v, unless the cloud's --unlimited includes it; `rsscloud check` has no limit", diagnosisInterval)
		err.RetryAfter = diagnosisInterval
		return err
	}
	select {
	case l.running <- struct{}{}:
		return nil
	default:
		return cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d checks at once; try again in a moment", maxRunningDiagnoses)
	}
}

func (l diagnosisLimiter) release() { <-l.running }

func (h *Handler) checkPage() page {
	return page{
		path:      "/feed/check",
		apiPath:   "/api/check",
		templates: []string{"check.html"},
		isForm:    true,
		post:      newAction(h.diagnoseFeed, "Fetch a feed, and test its tags, caching, clouds and hubs", feedParam),
	}
}

func (h *Handler) diagnoseFeed(r request) (diagnose.Report, error) {
	url, err := h.core.Reports.Admit(r.form.Get("url"))
	if err != nil {
		return diagnose.Report{}, err
	}
	limiter := h.diagnoses()
	if err := limiter.acquire(r.Caller, h.core.Now()); err != nil {
		return diagnose.Report{}, err
	}
	defer limiter.release()

	ctx, cancel := context.WithTimeout(r.context(), diagnosisTimeout)
	defer cancel()
	options := diagnose.Options{
		Client:      client.Client{Transport: h.config.Transport, MaxFeed: MaxCheckedFeed},
		Suggest:     h.config.PublicURL,
		SuggestPort: h.config.CloudPort,
	}
	return diagnose.Feed(ctx, url, options), nil
}
