package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// hubPatience is the least time that a hub is given to verify a request.
	hubPatience = time.Minute
	// An upstream that has failed for about a day, or has said no for good, is asked only this often.
	rareTry       = 12 * time.Hour
	triesInOneDay = 36
)

// Name is the end of the uplink's callback.
func (u Uplink) Name() string { return strconv.FormatInt(u.FeedID, 10) + "-" + u.Token }

// holds reports whether the upstream may be notifying the uplink, or is about to.
func (u Uplink) holds(now time.Time) bool {
	return u.Token != "" && u.State != UplinkLeaving && (u.State == UplinkAsked || u.Expires.After(now))
}

// tendUplink runs a TaskUplink: it takes steps until the uplink is as the feed's readers need it, or has to wait.
func (c *Cloud) tendUplink(t Task) {
	id, _ := strconv.ParseInt(t.Key, 10, 64)
	for {
		u, err := c.store.Uplink(c.life, id)
		done := false
		if err == nil {
			done, err = c.stepUplink(u)
		}
		if c.life.Err() != nil {
			return // the next start claims it again
		}
		if err != nil {
			u.Due, done = c.Now().Add(c.storeFailed(err).RetryAfter), true
		}
		if done {
			c.persist(func(ctx context.Context) error { return c.store.ReleaseTask(ctx, t, u.Due) })
			return
		}
	}
}

// stepUplink takes the next step, or reports that there is none before the uplink is due.
func (c *Cloud) stepUplink(u Uplink) (done bool, err error) {
	now := c.Now()
	needed := u.Wanted && len(u.Offers) > 0 && c.cfg.Gateway != nil && c.serves(u.FeedURL) && !c.offersOwnHub(u.Offers)
	// One that is due later than any lease was dated by a wrong clock.
	waiting := u.Due.After(now) && u.Due.Before(now.Add(maxHubLease))
	switch {
	case u.Token == "" && !needed:
		return true, nil
	case u.Token == "":
		return false, c.subscribeUpstream(u)
	case u.State == UplinkLeaving && waiting:
		return true, nil
	case u.State == UplinkLeaving:
		return false, c.store.SaveUplink(c.life, UplinkStep{Uplink: Uplink{FeedID: u.FeedID}})
	case !needed || !slices.Contains(u.Offers, u.Upstream):
		return false, c.leaveUpstream(u)
	case u.State == UplinkGranted:
		return false, c.catchUp(u)
	case waiting:
		return true, nil
	case u.State == UplinkAsked:
		return false, c.store.SaveUplink(c.life, c.uplinkFailed(u, Failf(CauseTimeout, "it did not call back to verify the request")))
	default:
		return false, c.subscribeUpstream(u)
	}
}

// subscribeUpstream asks for a subscription or its renewal. While none holds, the feed's upstreams take turns.
func (c *Cloud) subscribeUpstream(u Uplink) error {
	now := c.Now()
	if next := u.Offers[(slices.Index(u.Offers, u.Upstream)+1)%len(u.Offers)]; next != u.Upstream && (u.Token == "" || u.Tries > 0 && !u.holds(now)) {
		u.Upstream, u.Token, u.Expires = next, rand.Text(), time.Time{}
	}
	u.State, u.Due = UplinkAsked, now.Add(hubPatience)
	u.Tries++
	// Stored first, because the upstream tests the callback before it answers.
	if err := c.store.SaveUplink(c.life, UplinkStep{Uplink: u}); err != nil {
		return err
	}
	switch err := c.askUpstream(u); {
	case c.life.Err() != nil:
		return c.life.Err()
	case err != nil:
		return c.store.SaveUplink(c.life, c.uplinkFailed(u, AsFailure(err)))
	case u.Protocol.Fat():
		return nil // a hub grants by verifying
	default:
		return c.store.SaveUplink(c.life, c.uplinkGranted(u, 0))
	}
}

// leaveUpstream ends an uplink. rssCloud has no call for that: its next notification is answered 410.
func (c *Cloud) leaveUpstream(u Uplink) error {
	step := UplinkStep{Uplink: Uplink{FeedID: u.FeedID}}
	if !u.holds(c.Now()) {
		return c.store.SaveUplink(c.life, step)
	}
	step.Record = c.uplinkRecord(u, Record{Outcome: Unsubscribed})
	if !u.Protocol.Fat() || c.cfg.Gateway == nil {
		return c.store.SaveUplink(c.life, step)
	}
	u.State, u.Due = UplinkLeaving, c.Now().Add(hubPatience)
	if err := c.store.SaveUplink(c.life, UplinkStep{Uplink: u, Record: step.Record}); err != nil || c.askUpstream(u) == nil {
		return err
	}
	return c.store.SaveUplink(c.life, UplinkStep{Uplink: step.Uplink})
}

// catchUp checks a feed after each grant, for a change that came before it or whose notification was lost.
func (c *Cloud) catchUp(u Uplink) error {
	r := c.check(u.FeedURL, request{recheck: true})
	if <-r.done; r.outcome == Deferred { // its origin is crowded, so it waits its turn as a stored ping
		if err := c.store.PutTask(c.life, c.lookTask(u.FeedURL, request{Pinged: c.Now()}, c.Now().Add(r.later))); err != nil {
			return err
		}
	}
	if c.life.Err() != nil {
		return c.life.Err()
	}
	u.State = UplinkLive
	return c.store.SaveUplink(c.life, UplinkStep{Uplink: u})
}

// uplinkGranted has an uplink renewed when a fifth of its lease is left. Zero is rssCloud's usual lease.
func (c *Cloud) uplinkGranted(u Uplink, lease time.Duration) UplinkStep {
	now := c.Now()
	lease = min(cmp.Or(lease, DefaultLease), maxHubLease)
	u.State, u.Tries, u.Expires, u.Due = UplinkGranted, 0, now.Add(lease), now.Add(max(lease-lease/5, minRecheck))
	return UplinkStep{Uplink: u, Record: c.uplinkRecord(u, Record{Outcome: Subscribed, Next: u.Due})}
}

func (c *Cloud) uplinkFailed(u Uplink, f *Failure) UplinkStep {
	pause := max(backoff(max(u.Tries, 1)+2), min(f.RetryAfter, rareTry))
	if u.Tries >= triesInOneDay || f.Cause == CauseBlocked && u.Tries >= len(u.Offers) {
		pause = rareTry
	}
	u.State, u.Due = UplinkFailed, c.Now().Add(pause)
	r := Record{Next: u.Due}
	r.fail(NotSubscribed, f)
	return UplinkStep{Uplink: u, Record: c.uplinkRecord(u, r)}
}

// uplinkRecord completes and logs a line of history. A refusal may quote the callback, whose token must stay secret.
func (c *Cloud) uplinkRecord(u Uplink, r Record) Record {
	detail := Origin(u.URL) + " (" + u.Protocol.String() + ")"
	if r.Detail != "" {
		detail += ": " + clip(strings.ReplaceAll(r.Detail, u.Token, "…"), 300)
	}
	r.At, r.Kind, r.Detail = c.Now(), RecordUpstream, detail
	c.log.Info("upstream", "feed", loggable(u.FeedURL), "outcome", r.Outcome, "at", r.Detail)
	return r
}

func (c *Cloud) askUpstream(u Uplink) error {
	return c.inTurn(c.life, classConsent, u.URL, func(ctx context.Context) error { return c.cfg.Gateway.Ask(ctx, u) })
}

// FindUplink returns the uplink whose callback ends in name. It has no Token if there is none.
func (c *Cloud) FindUplink(ctx context.Context, name string) (Uplink, error) {
	digits, token, _ := strings.Cut(name, "-")
	id, _ := strconv.ParseInt(digits, 10, 64) // no feed has the id 0
	u, err := c.store.Uplink(ctx, id)
	if err != nil {
		return Uplink{}, c.storeFailed(err)
	}
	if subtle.ConstantTimeCompare([]byte(token), []byte(u.Token)) == 0 {
		return Uplink{}, nil
	}
	return u, nil
}

// VerifyUplink takes a hub's word on an uplink: its Mode, with the Lease or the Reason.
func (c *Cloud) VerifyUplink(ctx context.Context, u Uplink, word Intent) error {
	step := UplinkStep{Uplink: Uplink{FeedID: u.FeedID}}
	switch {
	case u.State == UplinkLeaving:
	case word.Mode == Denied:
		u.Expires = time.Time{}
		step = c.uplinkFailed(u, &Failure{Cause: CauseRejected, RetryAfter: hubPatience, Detail: "it denied the subscription: " + cmp.Or(word.Reason, "it gave no reason")})
	default:
		step = c.uplinkGranted(u, word.Lease)
	}
	step.If = u.Token
	if err := c.store.SaveUplink(ctx, step); err != nil {
		return c.storeFailed(err)
	}
	c.uplinks.wake()
	return nil
}

// refuseLoop refuses a gateway, ours included, a feed that this cloud itself hears of through an uplink. So uplinks
// never form a ring, in which a feed that differs at every fetch would be passed round for ever.
func (c *Cloud) refuseLoop(ctx context.Context, f Feed, callback string) error {
	if f.AdvertSum == 0 || !strings.Contains(callback, GatewayPath) {
		return nil
	}
	u, err := c.store.Uplink(ctx, f.ID)
	if err != nil {
		return c.storeFailed(err)
	}
	if u.holds(c.Now()) {
		return Errorf(Forbidden, "this cloud follows that feed at %s, so a gateway that followed it here could make a loop", Origin(u.URL))
	}
	return nil
}
