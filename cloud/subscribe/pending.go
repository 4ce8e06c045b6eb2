package subscribe

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/admit"
)

// A pendingSubscription is on its way to being granted.
type pendingSubscription struct {
	cloud.Lease
	needsBaseline bool            // and that has not started
	wasRead       bool            // its feed has been read before, so a baseline that fails now does not refuse it
	baseline      *check.Baseline // while it is running
	err           error           // why it will not be granted
}

// admit checks a subscription's topic, which the caller gave under the name of parameter. It does not read the store.
func (s *Service) admit(parameter string, sub cloud.Subscription) (p pendingSubscription) {
	sub.Topic = strings.TrimSpace(sub.Topic)
	p.Subscription = sub
	p.FeedURL, p.err = s.rules.Admit(parameter, sub.Topic)
	if p.err == nil {
		p.Alias = cloud.FeedAlias(p.FeedURL)
	}
	return p
}

// prepare admits a subscription, and notes its feed's version, so that a change during the consent test is not missed.
func (s *Service) prepare(ctx context.Context, parameter string, sub cloud.Subscription) pendingSubscription {
	p := s.admit(parameter, sub)
	if p.err != nil {
		return p
	}
	f, err := s.rules.Feed(ctx, p.FeedURL)
	if err == nil {
		err = s.uplinks.RefuseLoop(ctx, &f, sub.Callback)
	}
	p.Noted = f.Version
	p.err = err
	p.needsBaseline = err == nil && s.needsBaseline(&f, sub.Protocol)
	p.wasRead = f.HasBaseline()
	return p
}

// needsBaseline reports whether a feed must be read for a new subscriber.
func (s *Service) needsBaseline(f *cloud.Feed, p cloud.Protocol) bool {
	if f.HasBaseline() {
		return p.TakesEntries() && !check.KeepsEntries(f, s.runner.Now())
	}
	// If others already want the feed, as after an import, a baseline could hide from them a change whose ping is on its way.
	return !f.Wanted
}

func (s *Service) startBaselines(pending []pendingSubscription) {
	for i := range pending {
		if p := &pending[i]; p.needsBaseline {
			p.needsBaseline = false
			p.baseline = s.checker.StartBaseline(p.FeedURL, p.Protocol.TakesEntries())
		}
	}
}

// awaitBaselines notes the results of the baselines that end before the deadline.
func awaitBaselines(ctx context.Context, pending []pendingSubscription, deadline time.Time) {
	if !slices.ContainsFunc(pending, func(p pendingSubscription) bool { return p.baseline != nil }) {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for i := range pending {
		p := &pending[i]
		if p.baseline == nil {
			continue
		}
		done, err := p.baseline.Wait(ctx)
		if done {
			p.baseline = nil
		}
		if !p.wasRead {
			p.err = err
		}
	}
}

// prepareAndRead prepares one subscription that needs no consent, and waits a while for its feed's baseline.
func (s *Service) prepareAndRead(ctx context.Context, parameter string, sub cloud.Subscription, patience time.Duration) []pendingSubscription {
	pending := []pendingSubscription{s.prepare(ctx, parameter, sub)}
	s.startBaselines(pending)
	awaitBaselines(ctx, pending, time.Now().Add(patience))
	return pending
}

// SubscribeTrusted subscribes a callback of the cloud's own, which needs no consent, to a feed that can be read. It calls
// beforeGrant once the feed has been accepted, and gives up if that fails.
func (s *Service) SubscribeTrusted(ctx context.Context, from cloud.Caller, sub cloud.Subscription, expires time.Time, beforeGrant func() error) error {
	pending := s.prepareAndRead(ctx, "url", sub, consentTimeout)
	if err := pending[0].err; err != nil {
		return err
	}
	if err := beforeGrant(); err != nil {
		return err
	}
	err := s.grant(ctx, s.termsFor(from, expires), pending)
	return cmp.Or(err, pending[0].err)
}

// termsFor returns a Grant, without its leases, whose feeds are charged to a caller.
func (s *Service) termsFor(from cloud.Caller, expires time.Time) cloud.Grant {
	return cloud.Grant{Expires: expires, Caller: from.Network().String(), MaxFeeds: s.rules.MaxFeeds(from)}
}

// grant stores the pending subscriptions that have no error, and gives an error to those that a limit refuses.
func (s *Service) grant(ctx context.Context, g cloud.Grant, pending []pendingSubscription) error {
	g.Now, g.Poll = s.runner.Now(), s.poll
	var accepted []*pendingSubscription
	for i := range pending {
		p := &pending[i]
		if p.err == nil {
			p.err = s.queries.Want(ctx, p.FeedURL, g.Caller, g.MaxFeeds)
		}
		if p.err == nil {
			accepted = append(accepted, p)
			g.Leases = append(g.Leases, p.Lease)
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	g.BodyUntil, g.EntriesUntil = accepted[0].Protocol.ContentNeededUntil(g.Expires)
	refused, err := s.store.Subscribe(context.WithoutCancel(ctx), g)
	if err != nil {
		return s.runner.StoreError(err)
	}
	for i, p := range accepted {
		if refused[i] {
			p.err = admit.TooManyFeedsError(g.MaxFeeds)
		} else {
			s.counters.AddRegistration()
		}
	}
	return nil
}
