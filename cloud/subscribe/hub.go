package subscribe

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
)

const defaultHubLease = 10 * 24 * time.Hour

// A Hub takes WebSub's and PubSubHubbub's requests to subscribe and unsubscribe.
type Hub struct {
	service   *Service
	guard     admit.Guard
	clustered bool
	queue     *work.Queue
	lastID    atomic.Int64 // in the key of the last request
}

// NewHub returns the Hub of a Service.
func NewHub(service *Service, tasks work.Tasks, guard admit.Guard, clustered bool) *Hub {
	h := &Hub{service: service, guard: guard, clustered: clustered}
	h.queue = tasks.NewQueue(cloud.TaskVerify, 2048, h.runRequest)
	return h
}

// A hubRequest is a subscription or an unsubscription that waits for consent. It is the data of a TaskVerify.
type hubRequest struct {
	Caller   cloud.Caller   `json:"caller"`
	Mode     cloud.Mode     `json:"mode"`
	Topic    string         `json:"topic"`
	Callback string         `json:"callback"`
	Protocol cloud.Protocol `json:"protocol"`
	Dialect  string         `json:"dialect,omitempty"` // the subscription's Procedure
	Hub      string         `json:"hub"`
	OnlyNew  bool           `json:"onlyNew,omitempty"`
	Secret   []byte         `json:"secret,omitempty"` // as a string, JSON would alter a secret that is not UTF-8
	Token    []byte         `json:"token,omitempty"`
	Lease    time.Duration  `json:"lease"`
	Noted    int64          `json:"noted,omitempty"` // the feed's version when the request came
	Known    bool           `json:"known,omitempty"` // at that time the feed needed no baseline
	Failures int            `json:"failures,omitempty"`
	Renewal  bool           `json:"recheck,omitempty"` // it is PuSH 0.3's repeat of a verification that passed
}

func (r *hubRequest) subscription() cloud.Subscription {
	return cloud.Subscription{
		Topic: r.Topic, Callback: r.Callback, Protocol: r.Protocol, Procedure: r.Dialect, Secret: string(r.Secret), Hub: r.Hub, OnlyNew: r.OnlyNew,
	}
}

func (r *hubRequest) intent() cloud.Intent {
	return cloud.Intent{Subscription: r.subscription(), Mode: r.Mode, Lease: r.Lease, Token: string(r.Token)}
}

func (r *hubRequest) isPuSH() bool { return r.subscription().Dialect() == cloud.PuSH }

// Request stores a request to subscribe or unsubscribe, and verifies it later. Nothing changes unless the callback
// confirms it. An Invalid error's message begins with the name of what is wrong: "topic" or "callback".
func (h *Hub) Request(ctx context.Context, from cloud.Caller, in cloud.Intent) error {
	err := h.enqueue(ctx, from, in)
	if err != nil { // a request that was accepted is logged once it is verified
		h.report(ctx, string(in.Mode), from, in.Subscription, err)
	}
	return err
}

func (h *Hub) enqueue(ctx context.Context, from cloud.Caller, in cloud.Intent) error {
	s := h.service
	r, err := h.newRequest(ctx, from, in)
	if err != nil {
		return err
	}
	if !s.takeQuota(from, 1) {
		return quotaError()
	}
	t := cloud.Task{Kind: cloud.TaskVerify, Key: h.newKey(in.Subscription), Data: work.Encode(r), Due: s.runner.Now()}
	return s.runner.StoreError(h.queue.Add(context.WithoutCancel(ctx), t))
}

// Confirm is Request with the verification done before it returns, which is PuSH 0.3's synchronous mode.
func (h *Hub) Confirm(ctx context.Context, from cloud.Caller, in cloud.Intent) error {
	r, err := h.newRequest(ctx, from, in)
	if err == nil {
		err = h.verify(ctx, r, h.newKey(in.Subscription), false)
	}
	h.report(ctx, string(in.Mode), from, in.Subscription, err)
	return err
}

func (h *Hub) report(ctx context.Context, what string, from cloud.Caller, sub cloud.Subscription, refusal error) {
	h.service.noteOutcome(sub.Topic, sub.Callback, refusal)
	h.service.LogRequest(ctx, what, from, sub, refusal)
}

func (h *Hub) newRequest(ctx context.Context, from cloud.Caller, in cloud.Intent) (hubRequest, error) {
	r := hubRequest{
		Caller: from, Mode: in.Mode, Topic: strings.TrimSpace(in.Topic), Callback: strings.TrimSpace(in.Callback), Protocol: in.Protocol,
		Dialect: in.Procedure, Hub: in.Hub, Secret: []byte(in.Secret), Token: []byte(in.Token), Lease: min(in.Lease, cloud.MaxHubLease),
		OnlyNew: in.OnlyNew,
	}
	if r.Lease <= 0 {
		r.Lease = defaultHubLease
	}
	if err := h.validate(&r); err != nil || r.Mode != cloud.Subscribe {
		return r, err
	}
	// WebSub's answer may not depend on whether the hub accepts the topic (section 5.1.2), so its subscriber learns of a
	// refusal later, by a denial. PuSH 0.3 has no denial.
	if err := h.noteVersion(ctx, &r); r.isPuSH() || cloud.HasCode(err, cloud.Busy) {
		return r, err
	}
	return r, nil
}

func (h *Hub) validate(r *hubRequest) error {
	for _, field := range [...]struct{ name, url string }{{"topic", r.Topic}, {"callback", r.Callback}} {
		if _, err := cloud.ParseURL(field.url); err != nil {
			return cloud.Errorf(cloud.Invalid, "%s %v", field.name, err)
		}
		if !utf8.ValidString(field.url) {
			return cloud.Errorf(cloud.Invalid, "%s is not UTF-8", field.name)
		}
	}
	if _, err := h.service.rules.FeedURL(r.Topic); err != nil {
		return cloud.Errorf(cloud.Invalid, "topic %v", err)
	}
	if err := h.guard.Permits(r.Callback); err != nil {
		return cloud.Errorf(cloud.Invalid, "callback can't be called: %v", err)
	}
	return nil
}

// noteVersion admits a request's topic, and notes the feed's version.
func (h *Hub) noteVersion(ctx context.Context, r *hubRequest) error {
	s := h.service
	url, err := s.rules.Admit("topic", r.Topic)
	if err != nil {
		return err
	}
	f, err := s.rules.Feed(ctx, url)
	r.Noted, r.Known = f.Version, !s.needsBaseline(&f, r.Protocol)
	if err != nil || !h.clustered {
		return err
	}
	// The request that this one replaces may have been confirmed to a node that then died, and be waiting to be taken
	// over. Its subscriber expects the changes since that request.
	earlier, _, err := h.lastRequest(ctx, r.subscription())
	if earlier != nil && earlier.Mode == cloud.Subscribe {
		r.Noted = min(r.Noted, earlier.Noted)
	}
	return s.runner.StoreError(err)
}

// lastRequest returns the newest stored request for a subscription, or nil, and when it is due. Its error is the store's.
func (h *Hub) lastRequest(ctx context.Context, sub cloud.Subscription) (*hubRequest, time.Time, error) {
	prefix := sub.RequestPrefix()
	t, err := h.service.store.LastTask(ctx, cloud.TaskVerify, prefix, prefix+"~")
	var r hubRequest
	if t == nil || json.Unmarshal(t.Data, &r) != nil { // the queue drops a task that is damaged
		return nil, time.Time{}, err
	}
	return &r, t.Due, nil
}

// A PendingTest is a consent test that the hub has yet to make, or to repeat.
type PendingTest struct {
	Mode     cloud.Mode
	Failures int
	Due      time.Time
}

// PendingTest returns the test that a subscription at the hub is waiting for, or nil. Its error is the store's.
func (h *Hub) PendingTest(ctx context.Context, topic, callback string) (*PendingTest, error) {
	r, due, err := h.lastRequest(ctx, cloud.Subscription{Topic: topic, Callback: callback, Protocol: cloud.WebSub})
	// PuSH 0.3 always has a renewal waiting, which is worth mentioning only once it fails.
	if r == nil || r.Renewal && r.Failures == 0 {
		return nil, err
	}
	return &PendingTest{Mode: r.Mode, Failures: r.Failures, Due: due}, nil
}

// newKey returns a task key that sorts after the keys of all earlier requests for the same subscription.
func (h *Hub) newKey(sub cloud.Subscription) string {
	for {
		last := h.lastID.Load()
		id := max(last+1, h.service.runner.Now().UnixNano())
		if h.lastID.CompareAndSwap(last, id) {
			return fmt.Sprintf("%s-%016x", sub.RequestPrefix(), id)
		}
	}
}
