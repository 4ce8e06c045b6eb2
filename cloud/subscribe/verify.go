package subscribe

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

const (
	// pushTries makes about nine hours of retries, which is past the six that PuSH 0.3 gives as its example.
	pushTries = 21
	// webSubTries is small, because WebSub defines no retry. Only a callback that gave no answer is asked again.
	webSubTries = 4
	// anyVersion, as a request's noted version, says that the subscriber has missed nothing.
	anyVersion = 1 << 62
)

// verify tests a request's consent, and carries the request out. stored says whether it is a task in the store.
func (h *Hub) verify(ctx context.Context, r hubRequest, key string, stored bool) error {
	if r.Mode == cloud.Unsubscribe {
		if _, err := h.askConsent(ctx, &r, stored); err != nil {
			return err
		}
		return h.service.unsubscribe(ctx, r.subscription(), answerTo(key, stored))
	}

	s := h.service
	deadline := time.Now().Add(baselinePatience)
	pending := []pendingSubscription{h.prepare(ctx, &r)}
	p := &pending[0]
	afterConsent := s.startBaselinesEarly(r.Caller, pending)
	awaitBaselines(ctx, pending, deadline)
	switch {
	case p.err == nil:
	case !cloud.HasCode(p.err, cloud.Unreadable):
		return p.err
	case cloud.AsFailure(p.err).Cause == cloud.CauseBlocked:
		return &cloud.Error{Code: cloud.Forbidden, Message: p.err.Error(), Err: p.err}
	default:
		p.err = nil // the feed may be unreadable only for now
	}

	asked, err := h.askConsent(ctx, &r, stored)
	if err != nil {
		return err
	}
	baselineIsLate := p.needsBaseline
	afterConsent()
	if baselineIsLate {
		awaitBaselines(ctx, pending, time.Now().Add(baselinePatience))
		p.err = nil // as above
	}

	// The lease runs from the moment of the verification (WebSub section 5.3).
	terms := s.termsFor(r.Caller, asked.Add(r.Lease))
	terms.Answer = answerTo(key, stored)
	if r.isPuSH() {
		terms.Put = renewalTask(r, key, asked)
	}
	if err := s.grant(ctx, terms, pending); err != nil {
		return err
	}
	return p.err
}

// prepare is Service.prepare for a request. The first try for a feed that was known need not read the feed again.
func (h *Hub) prepare(ctx context.Context, r *hubRequest) pendingSubscription {
	if r.Known && r.Failures == 0 && !r.Renewal && !strings.Contains(r.Callback, cloud.GatewayPath) {
		p := h.service.admit("topic", r.subscription())
		p.Noted = r.Noted
		return p
	}
	p := h.service.prepare(ctx, "topic", r.subscription())
	p.Noted = min(p.Noted, r.Noted)
	return p
}

// askConsent sends the callback a challenge, and returns when it did so.
func (h *Hub) askConsent(ctx context.Context, r *hubRequest, stored bool) (asked time.Time, err error) {
	s := h.service
	intent := r.intent()
	intent.Challenge = rand.Text()
	asked = s.runner.Now()
	err = s.askConsent(ctx, r.Caller, intent, time.Now().Add(consentTimeout))
	if err == nil && stored && !r.Renewal {
		s.refundQuota(r.Caller, 1)
	}
	return asked, err
}

// renewalTask has the hub verify a PuSH 0.3 subscription again, shortly before its lease ends.
func renewalTask(r hubRequest, key string, granted time.Time) *cloud.Task {
	r.Renewal = true
	r.Failures = 0
	r.Noted = anyVersion
	early := min(r.Lease/4, 12*time.Hour)
	due := granted.Add(max(r.Lease-early, cloud.MinRenewalPause))
	return &cloud.Task{Kind: cloud.TaskVerify, Key: key, Data: work.Encode(r), Due: due}
}

func answerTo(key string, stored bool) cloud.Answer {
	prefix, _, _ := strings.Cut(key, "-")
	return cloud.Answer{FirstKey: prefix, Key: key, Stored: stored}
}

// runRequest verifies a stored request, and decides what follows a failure.
func (h *Hub) runRequest(t cloud.Task) {
	s := h.service
	ctx := s.runner.Context()
	r, ok := work.Decode[hubRequest](h.queue, t)
	if !ok {
		return
	}
	if r.Renewal && s.hasEnded(r.subscription()) {
		h.queue.Drop(t) // verifying it would bring back a subscription that a 410 has ended
		return
	}
	err := h.verify(ctx, r, t.Key, true)
	if err != nil && s.runner.Cancelled() {
		return // the next start claims the task again
	}
	what := string(r.Mode)
	if r.Renewal {
		what = "re-verification"
	}
	h.report(ctx, what, r.Caller, r.subscription(), err)
	if err == nil {
		return // the commit that carried it out has dropped or replaced the task
	}

	refusal, failure := cloud.AsError(err), cloud.AsFailure(err)
	if refusal.Code != cloud.Busy {
		r.Failures++
	}
	switch {
	case refusal.Code == cloud.Busy, refusal.Code == cloud.NoConsent && r.mayRetry(failure):
		t.Data = work.Encode(r)
		pause := max(work.Backoff(max(1, r.Failures)), min(failure.RetryAfter, time.Hour))
		h.queue.PutBack(t, s.runner.Now().Add(pause))
	case r.Renewal:
		s.runner.Retry(func(ctx context.Context) error { return s.unsubscribe(ctx, r.subscription(), answerTo(t.Key, true)) })
	case refusal.Code != cloud.NoConsent && !r.isPuSH():
		denial := r.intent()
		denial.Mode = cloud.Denied
		denial.Reason = "the subscription was denied, because " + refusal.Message
		_ = s.askConsent(ctx, r.Caller, denial, time.Now().Add(consentTimeout)) // a denial needs no answer
		h.queue.Drop(t)
	default:
		h.queue.Drop(t)
	}
}

func (r *hubRequest) mayRetry(f *cloud.Failure) bool {
	if f.Cause == cloud.CauseBlocked {
		return false
	}
	if r.isPuSH() {
		// Only a 404 is a refusal (PuSH 0.3 section 6.2.1).
		return f.Status != cloud.StatusNotFound && f.Status != cloud.StatusGone && r.Failures < pushTries
	}
	return f.Status == 0 && f.Cause != cloud.CauseRejected && r.Failures < webSubTries
}
