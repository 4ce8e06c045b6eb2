package uplink

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
)

const (
	// hubPatience is the least time that a hub is given to verify a request.
	hubPatience = time.Minute
	// An upstream that has failed for about a day, or that may not be reached at all, is asked only after rarePause.
	rarePause   = 12 * time.Hour
	triesInADay = 36
)

// isActive reports whether the upstream may be notifying the uplink, or is about to.
func isActive(u cloud.Uplink, now time.Time) bool {
	return u.Token != "" && u.State != cloud.UplinkLeaving && (u.State == cloud.UplinkAsked || u.Expires.After(now))
}

// run takes steps until the uplink is as the feed's readers need it, or has to wait.
func (s *Service) run(t cloud.Task) {
	id, _ := strconv.ParseInt(t.Key, 10, 64)
	for {
		u, err := s.store.Uplink(s.runner.Context(), id)
		done := false
		if err == nil {
			done, err = s.step(u)
		}
		switch {
		case s.runner.Cancelled():
			return // the next start claims the task again
		case err != nil:
			s.runner.LogStoreError(err)
			s.queue.Release(t, s.runner.Now().Add(work.StoreRetry))
			return
		case done:
			s.queue.Release(t, u.Due)
			return
		}
	}
}

// step takes the next step, or reports that there is none before the uplink is due. Its error is the store's.
func (s *Service) step(u cloud.Uplink) (done bool, err error) {
	now := s.runner.Now()
	needed := u.Wanted && len(u.Offers) > 0 && s.gateway != nil && s.rules.Serves(u.FeedURL) && !s.offersOwnHub(u.Offers)
	// An uplink that is due later than any lease could end was dated by a wrong clock.
	waiting := u.Due.After(now) && u.Due.Before(now.Add(cloud.MaxHubLease))
	switch {
	case u.Token == "" && !needed:
		return true, nil
	case u.Token == "":
		return false, s.subscribe(u)
	case u.State == cloud.UplinkLeaving && waiting:
		return true, nil
	case u.State == cloud.UplinkLeaving:
		return false, s.save(deletion(u))
	case !needed || !slices.Contains(u.Offers, u.Upstream):
		return false, s.leave(u)
	case u.State == cloud.UplinkGranted:
		return false, s.catchUp(u)
	case waiting:
		return true, nil
	case u.State == cloud.UplinkAsked:
		return false, s.save(s.failed(u, cloud.Failf(cloud.CauseTimeout, "it did not call back to verify the request")))
	default:
		return false, s.subscribe(u)
	}
}

// offersOwnHub reports whether a feed names one of the branded hubs. Its publisher then pings this cloud already.
func (s *Service) offersOwnHub(offers []cloud.Upstream) bool {
	return slices.ContainsFunc(offers, func(u cloud.Upstream) bool { return s.hubs.At(cloud.HostOf(u.URL)) != nil })
}

func (s *Service) save(step cloud.UplinkStep) error {
	return s.store.SaveUplink(s.runner.Context(), step)
}

func deletion(u cloud.Uplink) cloud.UplinkStep {
	return cloud.UplinkStep{Uplink: cloud.Uplink{FeedID: u.FeedID}}
}

// subscribe asks for a subscription or its renewal. While none is active, the feed's upstreams are tried in turn.
func (s *Service) subscribe(u cloud.Uplink) error {
	now := s.runner.Now()
	next := u.Offers[(slices.Index(u.Offers, u.Upstream)+1)%len(u.Offers)]
	if next != u.Upstream && (u.Token == "" || u.Tries > 0 && !isActive(u, now)) {
		u.Upstream = next
		u.Token = rand.Text()
		u.Secret = ""
		u.Expires = time.Time{}
	}
	if u.Secret == "" && takesSecret(u) {
		u.Secret = rand.Text()
	}
	u.State = cloud.UplinkAsked
	u.Due = now.Add(hubPatience)
	u.Tries++
	// The uplink is stored first, because the upstream tests the callback before it answers.
	if err := s.save(cloud.UplinkStep{Uplink: u}); err != nil {
		return err
	}
	err := s.ask(u)
	switch {
	case s.runner.Cancelled():
		return nil
	case err != nil:
		return s.save(s.failed(u, cloud.AsFailure(err)))
	case u.Protocol.Fat():
		return nil // a hub grants the subscription by calling back to verify it
	default:
		return s.save(s.granted(u, 0))
	}
}

// leave ends an uplink. rssCloud has no call for that, so its next notification is answered with 410.
func (s *Service) leave(u cloud.Uplink) error {
	if !isActive(u, s.runner.Now()) {
		return s.save(deletion(u))
	}
	record := s.record(u, cloud.Record{Outcome: cloud.Unsubscribed})
	if !u.Protocol.Fat() || s.gateway == nil {
		step := deletion(u)
		step.Record = record
		return s.save(step)
	}
	u.State = cloud.UplinkLeaving
	u.Due = s.runner.Now().Add(hubPatience)
	if err := s.save(cloud.UplinkStep{Uplink: u, Record: record}); err != nil {
		return err
	}
	if s.ask(u) != nil {
		return s.save(deletion(u)) // the hub will not call back
	}
	return nil
}

// catchUp checks a feed after each grant, for a change that came before the grant or whose notification was lost.
func (s *Service) catchUp(u cloud.Uplink) error {
	if result := s.checker.Check(u.FeedURL); result.Outcome == cloud.Deferred {
		if err := s.checker.PingLater(s.runner.Context(), u.FeedURL, result.RetryAfter); err != nil {
			return err
		}
	}
	if s.runner.Cancelled() {
		return nil
	}
	u.State = cloud.UplinkLive
	return s.save(cloud.UplinkStep{Uplink: u})
}

// granted has an uplink renewed when a fifth of its lease is left. A lease of zero is rssCloud's usual one.
func (s *Service) granted(u cloud.Uplink, lease time.Duration) cloud.UplinkStep {
	now := s.runner.Now()
	lease = min(cmp.Or(lease, cloud.DefaultLease), cloud.MaxHubLease)
	u.State = cloud.UplinkGranted
	u.Tries = 0
	u.Expires = now.Add(lease)
	u.Due = now.Add(max(lease-lease/5, cloud.MinRenewalPause))
	return cloud.UplinkStep{Uplink: u, Record: s.record(u, cloud.Record{Outcome: cloud.Subscribed, Next: u.Due})}
}

func (s *Service) failed(u cloud.Uplink, f *cloud.Failure) cloud.UplinkStep {
	pause := max(work.Backoff(max(u.Tries, 1)+2), min(f.RetryAfter, rarePause))
	if u.Tries >= triesInADay || f.Cause == cloud.CauseBlocked && u.Tries >= len(u.Offers) {
		pause = rarePause
	}
	u.State = cloud.UplinkFailed
	u.Due = s.runner.Now().Add(pause)
	r := cloud.Record{Next: u.Due}
	r.Fail(cloud.NotSubscribed, f)
	return cloud.UplinkStep{Uplink: u, Record: s.record(u, r)}
}

// record completes and logs a line of history. An upstream's refusal may quote the request, with its secrets.
func (s *Service) record(u cloud.Uplink, r cloud.Record) cloud.Record {
	detail := cloud.Origin(u.URL) + " (" + u.Protocol.String() + ")"
	if r.Detail != "" {
		detail += ": " + cloud.Clip(hideSecrets(r.Detail, u), 300)
	}
	r.At, r.Kind, r.Detail = s.runner.Now(), cloud.RecordUpstream, detail
	s.runner.Log.Info("upstream", "feed", cloud.Redact(u.FeedURL), "outcome", r.Outcome, "at", r.Detail)
	return r
}

func (s *Service) ask(u cloud.Uplink) error {
	return s.dispatcher.Do(s.runner.Context(), hostqueue.Consent, u.URL, func(ctx context.Context) error { return s.gateway.Ask(ctx, u) })
}
