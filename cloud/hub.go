package cloud

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	defaultHubLease = 10 * 24 * time.Hour
	maxHubLease     = 30 * 24 * time.Hour
	// verifyTries makes about nine hours of retries, past the six that PuSH 0.3 gives as its example.
	verifyTries = 21
	// transientTries is for WebSub, which defines no retry: only a callback that gave no answer is asked again.
	transientTries = 4
)

// A hubRequest is a subscription or unsubscription that awaits consent. It is the data of a TaskVerify.
type hubRequest struct {
	Caller   Caller        `json:"caller"`
	Mode     Mode          `json:"mode"`
	Topic    string        `json:"topic"`
	Callback string        `json:"callback"`
	Protocol Protocol      `json:"protocol"`
	Dialect  string        `json:"dialect,omitempty"` // the subscription's Procedure
	Hub      string        `json:"hub"`
	Secret   []byte        `json:"secret,omitempty"` // bytes, as JSON would mend what is not UTF-8
	Token    []byte        `json:"token,omitempty"`
	Lease    time.Duration `json:"lease"`
	Noted    int64         `json:"noted,omitempty"` // the feed's version when the request came
	Known    bool          `json:"known,omitempty"` // and it needed no baseline
	Failures int           `json:"failures,omitempty"`
	Recheck  bool          `json:"recheck,omitempty"` // PuSH 0.3's repeat of a verification that passed
}

func (h hubRequest) intent() Intent {
	return Intent{
		Subscription: Subscription{Topic: h.Topic, Callback: h.Callback, Protocol: h.Protocol, Procedure: h.Dialect, Secret: string(h.Secret), Hub: h.Hub},
		Mode:         h.Mode, Lease: h.Lease, Token: string(h.Token),
	}
}

// Request stores a request to subscribe or unsubscribe, and verifies it later. Nothing changes unless the callback
// confirms it. An Invalid error's message begins with the name of what is wrong: "topic" or "callback".
func (c *Cloud) Request(ctx context.Context, from Caller, in Intent) error {
	h, err := c.newHubRequest(ctx, from, in)
	if err == nil && !c.credits.take(from, 1, c.Now()) {
		err = errNoCredit()
	}
	if err == nil {
		t := Task{Kind: TaskVerify, Key: c.requestKey(in.Subscription), Data: encode(h), Due: c.Now()}
		if err = c.enqueue(context.WithoutCancel(ctx), c.verifications, t); err == nil {
			return nil // logged once it is verified
		}
		err = c.storeFailed(err)
	}
	c.noteRequest(in.Topic, in.Callback, err)
	c.logSubscription(ctx, string(in.Mode), from, in.Subscription, err)
	return err
}

// Confirm is Request with the verification done before it returns: PuSH 0.3's synchronous mode.
func (c *Cloud) Confirm(ctx context.Context, from Caller, in Intent) error {
	h, err := c.newHubRequest(ctx, from, in)
	if err == nil {
		err = c.verify(ctx, h, c.requestKey(in.Subscription), false)
	}
	c.noteRequest(in.Topic, in.Callback, err)
	c.logSubscription(ctx, string(in.Mode), from, in.Subscription, err)
	return err
}

func (c *Cloud) newHubRequest(ctx context.Context, from Caller, in Intent) (hubRequest, error) {
	h := hubRequest{
		Caller: from, Mode: in.Mode, Topic: strings.TrimSpace(in.Topic), Callback: strings.TrimSpace(in.Callback), Protocol: in.Protocol,
		Dialect: in.Procedure, Hub: in.Hub, Secret: []byte(in.Secret), Token: []byte(in.Token), Lease: min(in.Lease, maxHubLease),
	}
	if h.Lease <= 0 {
		h.Lease = defaultHubLease
	}
	for _, field := range [...]struct{ name, url string }{{"topic", h.Topic}, {"callback", h.Callback}} {
		if _, err := ParseURL(field.url); err != nil {
			return h, Errorf(Invalid, "%s %v", field.name, err)
		} else if !utf8.ValidString(field.url) {
			return h, Errorf(Invalid, "%s is not UTF-8", field.name)
		}
	}
	if _, err := c.feedURL(h.Topic); err != nil {
		return h, Errorf(Invalid, "topic %v", err)
	}
	if err := c.cfg.Fetcher.Permits(h.Callback); err != nil {
		return h, Errorf(Invalid, "callback can't be called: %v", err)
	}
	if h.Mode != Subscribe {
		return h, nil
	}
	url, err := c.admit("topic", h.Topic)
	if err == nil {
		var f Feed
		f, err = c.feed(ctx, url)
		if h.Noted, h.Known = f.Version, !f.needsBaseline(); err == nil && c.node != "" {
			err = c.inheritNoted(ctx, &h)
		}
	}
	// WebSub's answer may not depend on validation (section 5.1.2), so it hears of a refusal by a denial. PuSH 0.3 has none.
	if err != nil && (h.intent().Dialect() == PuSH || AsError(err).Code == Busy) {
		return h, err
	}
	return h, nil
}

// inheritNoted gives a request the version that was noted by the one that it will replace. That one may have been
// confirmed to a node that then died, and be waiting to be taken over.
func (c *Cloud) inheritNoted(ctx context.Context, h *hubRequest) error {
	prefix := requestPrefix(h.intent().Subscription)
	t, err := c.store.LastTask(ctx, TaskVerify, prefix, prefix+"~")
	if err != nil {
		return c.storeFailed(err)
	}
	var earlier hubRequest
	if t != nil && json.Unmarshal(t.Data, &earlier) == nil && earlier.Mode == Subscribe {
		h.Noted = min(h.Noted, earlier.Noted)
	}
	return nil
}

// requestKey sorts after the keys of all earlier requests for the same subscription.
func (c *Cloud) requestKey(s Subscription) string {
	for {
		last := c.requestID.Load()
		if id := max(last+1, c.Now().UnixNano()); c.requestID.CompareAndSwap(last, id) {
			return fmt.Sprintf("%s-%016x", requestPrefix(s), id)
		}
	}
}

func requestPrefix(s Subscription) string {
	sum := s.identity()
	return hex.EncodeToString(sum[:16])
}

// verify tests a request's consent, and carries it out.
func (c *Cloud) verify(ctx context.Context, h hubRequest, key string, stored bool) error {
	in, start := h.intent(), time.Now()
	in.Challenge = rand.Text()
	wishes := make([]wish, 1)
	confirmed := func() {}
	if h.Mode == Subscribe {
		wishes[0] = c.wishOf(ctx, h, in.Subscription)
		confirmed = c.startBaselinesOnCredit(h.Caller, wishes)
		c.awaitBaselines(ctx, wishes, start.Add(testAfter))
		if err := wishes[0].err; err != nil && AsError(err).Code != Unreadable {
			return err
		} else if err != nil && AsFailure(err).Cause == CauseBlocked {
			return &Error{Code: Forbidden, Message: err.Error(), Err: err}
		}
		wishes[0].err = nil // unreadable just now, perhaps
	}
	asked := c.Now() // the lease runs from here (WebSub section 5.3)
	if err := c.consent(ctx, h.Caller, in, time.Now().Add(consentLimit)); err != nil {
		return err
	}
	if stored && !h.Recheck {
		c.credits.take(h.Caller, -1, asked)
	}
	late := wishes[0].unread
	if confirmed(); late {
		c.awaitBaselines(ctx, wishes, time.Now().Add(testAfter))
		wishes[0].err = nil // as above
	}
	a := answerTo(key, stored)
	if h.Mode == Unsubscribe {
		return c.unsubscribe(ctx, in.Subscription, a)
	}
	if h.intent().Dialect() == PuSH {
		h.Recheck, h.Failures, h.Noted = true, 0, 1<<62
		a.Put = &Task{Kind: TaskVerify, Key: key, Data: encode(h), Due: asked.Add(max(h.Lease-min(h.Lease/4, 12*time.Hour), minRecheck))}
	}
	if err := c.grant(ctx, h.Caller, wishes, asked.Add(h.Lease), a); err != nil {
		return err
	}
	return wishes[0].err
}

// wishOf is noteWish for a request. The first try for a feed that was known need not read it again.
func (c *Cloud) wishOf(ctx context.Context, h hubRequest, s Subscription) (w wish) {
	if h.Known && h.Failures == 0 && !h.Recheck && !strings.Contains(s.Callback, GatewayPath) {
		w = c.admitWish("topic", s)
		w.Noted = h.Noted
		return w
	}
	w = c.noteWish(ctx, "topic", s)
	w.Noted = min(w.Noted, h.Noted)
	return w
}

// minRecheck keeps a lease of a second from having the hub call a callback every second, for ever.
const minRecheck = 30 * time.Second

func answerTo(key string, stored bool) Answer {
	first, _, _ := strings.Cut(key, "-")
	return Answer{FirstKey: first, Key: key, Stored: stored}
}

func (c *Cloud) unsubscribe(ctx context.Context, s Subscription, a Answer) error {
	url, _ := c.feedURL(s.Topic) // valid since the request came
	if err := c.store.Unsubscribe(context.WithoutCancel(ctx), url, s.Key(), a); err != nil {
		return c.storeFailed(err)
	}
	return nil
}

// verifyStored verifies a stored request, and decides what follows a failure.
func (c *Cloud) verifyStored(t Task) {
	h, ok := decode[hubRequest](c, t)
	if !ok {
		return
	}
	if h.Recheck && c.hasEnded(h.intent().Subscription) {
		c.dropTask(t) // verifying it would bring back what a 410 ended
		return
	}
	err := c.verify(c.life, h, t.Key, true)
	if err != nil && c.life.Err() != nil {
		return // the next start claims it again
	}
	what := string(h.Mode)
	if h.Recheck {
		what = "re-verification"
	}
	in := h.intent()
	c.noteRequest(in.Topic, in.Callback, err)
	c.logSubscription(c.life, what, h.Caller, in.Subscription, err)
	if err == nil {
		return
	}
	refusal := AsError(err)
	if refusal.Code != Busy {
		h.Failures++
	}
	switch {
	case refusal.Code == Busy, refusal.Code == NoConsent && h.mayRetry(AsFailure(err)):
		t.Data = encode(h)
		c.putBack(t, c.Now().Add(max(backoff(max(1, h.Failures)), min(AsFailure(err).RetryAfter, time.Hour))))
	case h.Recheck:
		c.persist(func(ctx context.Context) error { return c.unsubscribe(ctx, in.Subscription, answerTo(t.Key, true)) })
	case refusal.Code != NoConsent && in.Dialect() == WebSub:
		in.Mode, in.Reason = Denied, "the subscription was denied, because "+refusal.Message
		_ = c.consent(c.life, h.Caller, in, time.Now().Add(consentLimit)) // it needs no answer
		fallthrough
	default:
		c.dropTask(t)
	}
}

// hasEnded reports whether the store is known to hold the subscription no longer.
func (c *Cloud) hasEnded(s Subscription) bool {
	url, _ := c.feedURL(s.Topic) // valid since the request came
	f, err := c.store.Feed(c.life, url)
	if err != nil {
		return false
	}
	next, err := c.store.Chunk(c.life, f.ID, s.Key()-1, 1)
	return err == nil && (len(next) == 0 || next[0].Key != s.Key())
}

func (h hubRequest) mayRetry(f *Failure) bool {
	if h.intent().Dialect() == PuSH {
		// Only a 404 is a refusal (PuSH 0.3 section 6.2.1).
		return f.Status != statusNotFound && f.Status != statusGone && f.Cause != CauseBlocked && h.Failures < verifyTries
	}
	return f.Status == 0 && f.Cause != CauseRejected && f.Cause != CauseBlocked && h.Failures < transientTries
}
