package subscribe

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"rsscloud/cloud"
)

// A Registration is an rssCloud request to be notified.
type Registration struct {
	Caller    cloud.Caller
	Callback  string
	Protocol  cloud.Protocol
	Procedure string
	Challenge bool     // test consent by a challenge, and not by a notification
	Feeds     []string // as spelled
}

// Register tests the callback's consent once, and subscribes it to each of the feeds that can be read. refusals has an
// element for each feed, which is nil if it was registered. If err is set, none was.
func (s *Service) Register(ctx context.Context, r Registration) (refusals []error, err error) {
	refusals, err = s.register(ctx, r)
	refused := 0
	for i, topic := range r.Feeds[:min(len(r.Feeds), cloud.MaxURLs)] {
		refusal := err
		if err == nil && refusals[i] != nil {
			refusal = refusals[i]
			refused++
		}
		s.noteOutcome(topic, r.Callback, refusal)
	}
	var counts []slog.Attr
	if len(r.Feeds) > 1 {
		counts = []slog.Attr{slog.Int("feeds", len(r.Feeds)), slog.Int("refused", refused)}
	}
	first := cloud.Subscription{Topic: cmp.Or(r.Feeds...), Callback: r.Callback, Protocol: r.Protocol}
	s.LogRequest(ctx, "registration", r.Caller, first, cmp.Or(err, cmp.Or(refusals...)), counts...)
	return refusals, err
}

func (r *Registration) validate() error {
	if len(r.Feeds) == 0 || len(r.Feeds) > cloud.MaxURLs {
		return cloud.Errorf(cloud.Invalid, "a registration must name from 1 to %d feeds, and this names %d", cloud.MaxURLs, len(r.Feeds))
	}
	if len(r.Procedure) > cloud.MaxProcedure || strings.ContainsFunc(r.Procedure+r.Callback, unicode.IsControl) {
		return cloud.Errorf(cloud.Invalid, "notifyProcedure is longer than %d bytes, or it or the path holds a control character", cloud.MaxProcedure)
	}
	if _, err := cloud.ParseURL(r.Callback); err != nil {
		return cloud.Errorf(cloud.Invalid, "callback %v", err)
	}
	return nil
}

func (s *Service) register(ctx context.Context, r Registration) ([]error, error) {
	if err := r.validate(); err != nil {
		return nil, err
	}
	start := time.Now()
	pending := make([]pendingSubscription, len(r.Feeds))
	for i, topic := range r.Feeds {
		pending[i] = s.prepare(ctx, "url", cloud.Subscription{Topic: topic, Callback: r.Callback, Protocol: r.Protocol, Procedure: r.Procedure})
		if cloud.HasCode(pending[i].err, cloud.Busy) {
			return nil, pending[i].err
		}
	}
	afterConsent := s.startBaselinesEarly(r.Caller, pending)
	awaitBaselines(ctx, pending, start.Add(baselinePatience))

	if first := slices.IndexFunc(pending, func(p pendingSubscription) bool { return p.err == nil }); first >= 0 {
		intent := cloud.Intent{Subscription: pending[first].Subscription, Mode: cloud.Subscribe, Lease: s.lease}
		if r.Challenge {
			intent.Challenge = rand.Text()
		}
		deadline := start.Add(consentTimeout)
		if err := s.askConsent(ctx, r.Caller, intent, deadline); err != nil {
			return nil, err
		}
		afterConsent()
		awaitBaselines(ctx, pending, deadline)
		if err := s.grant(ctx, s.termsFor(r.Caller, s.runner.Now().Add(s.lease)), pending); err != nil {
			return nil, err
		}
	}

	refusals := make([]error, len(pending))
	for i, p := range pending {
		if cloud.HasCode(p.err, cloud.Busy) {
			return nil, p.err
		}
		refusals[i] = p.err
	}
	return refusals, nil
}
