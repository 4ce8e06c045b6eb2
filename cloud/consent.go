package cloud

import (
	"context"
	"strings"
	"time"
)

// A consentTest is a call to Sender.Verify that waits for its host's turn like any other.
type consentTest struct {
	cloud    *Cloud
	intent   Intent
	key      int64 // of the intent, once it is needed
	deadline time.Time
	result   chan error
}

func (t *consentTest) host() string   { return Origin(t.intent.Callback) }
func (t *consentTest) done(err error) { t.result <- err }

func (t *consentTest) make(ctx context.Context) error {
	if time.Now().After(t.deadline) {
		return errTestTooLate
	}
	err := t.cloud.cfg.Senders[t.intent.Protocol].Verify(ctx, t.intent)
	if err == nil && t.intent.Protocol.Fat() && t.intent.Mode != Denied {
		t.cloud.dispatcher.eachWaiting(t.host(), t.revise)
	}
	return err
}

// revise brings a notification that is waiting for its host into line with what the subscriber has just confirmed.
// One signed with a secret that has been replaced would be answered 2xx and thrown away.
func (t *consentTest) revise(waiting call) {
	d, ok := waiting.(*delivery)
	if !ok {
		return
	}
	if t.key == 0 {
		t.key = t.intent.Key()
	}
	switch {
	case d.Key != t.key:
	case t.intent.Mode == Unsubscribe:
		d.Expires = time.Time{}
	default:
		d.Subscription = t.intent.Subscription
	}
}

var errTestTooLate = Failf(CauseTimeout, "it timed out before its answer was complete")

// consent asks the callback to confirm an intent. Its errors are NoConsent, with the Failure beneath.
func (c *Cloud) consent(ctx context.Context, from Caller, in Intent, deadline time.Time) error {
	test := &consentTest{cloud: c, intent: in, deadline: deadline, result: make(chan error, 1)}
	c.dispatcher.submit(classConsent, test)
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	var err error
	select {
	case err = <-test.result:
	case <-timer.C:
		err = errTestTooLate
	case <-ctx.Done():
		err = Failf(CauseInternal, "the caller did not wait for the test")
	}
	if err == nil {
		return nil
	}
	return noConsent(from, in.Callback, AsFailure(err))
}

func noConsent(from Caller, callback string, f *Failure) *Error {
	why := f.Detail
	if from.Proxied && strings.Trim(hostName(callback), "[]") == from.Addr.String() {
		// Advising --allow-net here would let every stranger behind the proxy reach the proxy's machine.
		if f.Cause == CauseBlocked {
			why = "its address is not public"
		}
		why += "; the call seems to have come through a proxy, whose X-Forwarded-For is believed only if the cloud's --trusted-proxy names it"
	}
	return &Error{Code: NoConsent, Message: "the cloud called " + Origin(callback) + ", and " + why, Err: f}
}

func hostName(url string) string {
	host := hostOf(url)
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		return host[:i]
	}
	return host
}
