package subscribe

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/internal/rates"
)

// A registration is answered within ten seconds.
const (
	// After baselinePatience the consent test starts, even if feeds are still being read.
	baselinePatience = 3 * time.Second
	consentTimeout   = 9500 * time.Millisecond
)

var errTestTooLate = cloud.Failf(cloud.CauseTimeout, "it timed out before its answer was complete")

// A consentTest is a call of Sender.Verify that waits for its host's turn like any other call.
type consentTest struct {
	service  *Service
	intent   cloud.Intent
	deadline time.Time
	result   chan error
}

func (t *consentTest) Host() string   { return cloud.Origin(t.intent.Callback) }
func (t *consentTest) Done(err error) { t.result <- err }

func (t *consentTest) Make(ctx context.Context) error {
	if time.Now().After(t.deadline) {
		return errTestTooLate
	}
	err := t.service.senders[t.intent.Protocol].Verify(ctx, t.intent)
	if err == nil && t.intent.Protocol.Fat() && t.intent.Mode != cloud.Denied {
		t.service.deliveries.Revise(&t.intent)
	}
	return err
}

// askConsent asks the callback to confirm an intent. Its errors are NoConsent, with the Failure beneath.
func (s *Service) askConsent(ctx context.Context, from cloud.Caller, in cloud.Intent, deadline time.Time) error {
	test := &consentTest{service: s, intent: in, deadline: deadline, result: make(chan error, 1)}
	s.dispatcher.Submit(hostqueue.Consent, test)
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	var err error
	select {
	case err = <-test.result:
	case <-timer.C:
		err = errTestTooLate
	case <-ctx.Done():
		err = cloud.Failf(cloud.CauseInternal, "the caller did not wait for the test")
	}
	if err == nil {
		return nil
	}
	return noConsent(from, in.Callback, cloud.AsFailure(err))
}

func noConsent(from cloud.Caller, callback string, f *cloud.Failure) *cloud.Error {
	why := f.Detail
	if from.Proxied && strings.Trim(cloud.HostName(callback), "[]") == from.Addr.String() {
		// The usual advice is --allow-net, which here would let every stranger behind the proxy reach the proxy's machine.
		if f.Cause == cloud.CauseBlocked {
			why = "its address is not public"
		}
		why += "; the call seems to have come through a proxy, whose X-Forwarded-For is believed only if the cloud's --trusted-proxy names it"
	}
	return &cloud.Error{Code: cloud.NoConsent, Message: "the cloud called " + cloud.Origin(callback) + ", and " + why, Err: f}
}

// Each network may cause 10,000 pieces of work that no callback has confirmed yet: stored requests to the hub, and
// baselines. The quota grows back by one each second, and work that is confirmed is refunded.
const (
	maxUnconfirmed   = 10_000
	unconfirmedEvery = time.Second
)

func newUnconfirmedQuota() *rates.Limiter[netip.Prefix] {
	return rates.New[netip.Prefix](unconfirmedEvery, maxUnconfirmed, 100_000)
}

// takeQuota reports whether the caller may cause n more pieces of unconfirmed work, and if so counts them.
func (s *Service) takeQuota(from cloud.Caller, n int) bool {
	return from.Unlimited || n == 0 || s.unconfirmed.AllowN(from.Network(), s.runner.Now(), n)
}

func (s *Service) refundQuota(from cloud.Caller, n int) {
	if !from.Unlimited && n > 0 {
		s.unconfirmed.Refund(from.Network(), s.runner.Now(), n)
	}
}

func quotaError() error {
	err := cloud.Errorf(cloud.Limited,
		"this address is at the limit of %d requests that no callback has confirmed, unless the cloud's --unlimited includes it", maxUnconfirmed)
	err.RetryAfter = unconfirmedEvery
	return err
}

// startBaselinesEarly starts the baselines before the consent test, if the caller has the quota for that. It returns a
// function to call once the callback has consented, which refunds the quota, or else starts the baselines only then.
func (s *Service) startBaselinesEarly(from cloud.Caller, pending []pendingSubscription) (afterConsent func()) {
	n := 0
	for _, p := range pending {
		if p.needsBaseline {
			n++
		}
	}
	if !s.takeQuota(from, n) {
		return func() { s.startBaselines(pending) }
	}
	s.startBaselines(pending)
	return func() { s.refundQuota(from, n) }
}
