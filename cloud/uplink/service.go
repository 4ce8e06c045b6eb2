// Package uplink subscribes at other clouds and hubs, for the wanted feeds whose publishers ping those and not this cloud.
// It decides when to subscribe, renew and leave. A cloud.Gateway makes the calls.
package uplink

import (
	"cmp"
	"context"
	"crypto/subtle"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery"
)

// maxUpstreams bounds the services that one feed can have the cloud call.
const maxUpstreams = 4

// Store is what this package needs of the store. The store makes a feed's TaskUplink due whenever the feed's upstreams
// change, and whenever a feed that has some gains or loses a reader.
type Store interface {
	// Uplink returns what is known of a feed's uplink, even if the feed has gone.
	Uplink(ctx context.Context, feedID int64) (cloud.Uplink, error)
	// SaveUplink replaces an uplink, or deletes it if it has no Token.
	SaveUplink(ctx context.Context, s cloud.UplinkStep) error
}

// A Checker checks a feed after a subscription has been granted.
type Checker interface {
	Check(url string) check.Result
	PingLater(ctx context.Context, url string, after time.Duration) error
}

// Hubs finds the branded hubs, which are this cloud under other names.
type Hubs interface {
	At(host string) *cloud.Hub
}

// Config is what a Service needs.
type Config struct {
	Runner     *work.Runner
	Tasks      work.Tasks
	Store      Store
	Rules      *admit.Rules
	Dispatcher *hostqueue.Dispatcher
	Checker    Checker
	Hubs       Hubs
	Gateway    cloud.Gateway // without one, the cloud subscribes nowhere
}

// A Service keeps the uplinks. It is a check.Annotator.
type Service struct {
	runner     *work.Runner
	store      Store
	rules      *admit.Rules
	dispatcher *hostqueue.Dispatcher
	checker    Checker
	hubs       Hubs
	gateway    cloud.Gateway
	queue      *work.Queue
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, dispatcher: cfg.Dispatcher,
		checker: cfg.Checker, hubs: cfg.Hubs, gateway: cfg.Gateway,
	}
	s.queue = cfg.Tasks.NewQueue(cloud.TaskUplink, 256, s.run)
	return s
}

// Annotate adds the feed's upstreams to a check, if what the feed advertises has changed. Most checks only compute a hash.
func (s *Service) Annotate(draft *check.Draft) {
	sum := s.advertSum(draft)
	draft.Snapshot.AdvertSum = sum
	if sum == 0 || sum == draft.Feed.AdvertSum {
		return
	}
	upstreams := s.gateway.Upstreams(draft.Feed.URL, discovery.AdvertOf(draft.Download.Source(), draft.Document))
	if len(draft.Document.Entries) == 0 {
		upstreams = withSecureHubs(draft.Feed.URL, upstreams)
	}
	upstreams = slices.DeleteFunc(upstreams, func(u cloud.Upstream) bool {
		return len(u.URL) > cloud.MaxURL || len(u.Topic) > cloud.MaxURL || len(u.Procedure) > cloud.MaxProcedure
	})
	draft.Upstreams = upstreams[:min(len(upstreams), maxUpstreams)]
}

// advertSum hashes all that a feed's upstreams depend on. It is zero if the feed can have none.
func (s *Service) advertSum(draft *check.Draft) int64 {
	d, doc := draft.Download, &draft.Document
	hub := discovery.HeaderLink(d.Links, "hub")
	if s.gateway == nil || hub == "" && doc.AdvertSum == 0 || s.rules.Owns(draft.Feed.URL) {
		return 0
	}
	sum := doc.AdvertSum
	for _, part := range [...]string{hub, discovery.HeaderLink(d.Links, "self"), doc.Self, d.URL, s.gateway.Callbacks()} {
		sum = xxh3.HashStringSeed(part, sum)
	}
	return int64(sum)
}

// Find returns the uplink whose callback ends in name. It has no Token if there is none.
func (s *Service) Find(ctx context.Context, name string) (cloud.Uplink, error) {
	digits, token, _ := strings.Cut(name, "-")
	id, _ := strconv.ParseInt(digits, 10, 64) // no feed has the id 0
	u, err := s.store.Uplink(ctx, id)
	if err != nil {
		return cloud.Uplink{}, s.runner.StoreError(err)
	}
	if subtle.ConstantTimeCompare([]byte(token), []byte(u.Token)) == 0 {
		return cloud.Uplink{}, nil
	}
	return u, nil
}

// Verified takes a hub's answer about an uplink: its Mode, with the Lease or the Reason.
func (s *Service) Verified(ctx context.Context, u cloud.Uplink, answer cloud.Intent) error {
	var step cloud.UplinkStep
	switch {
	case u.State == cloud.UplinkLeaving:
		step = deletion(u)
	case answer.Mode == cloud.Denied:
		u.Expires = time.Time{}
		detail := "it denied the subscription: " + cmp.Or(answer.Reason, "it gave no reason")
		step = s.failed(u, &cloud.Failure{Cause: cloud.CauseRejected, RetryAfter: hubPatience, Detail: detail})
	default:
		step = s.granted(u, answer.Lease)
	}
	step.If = u.Token
	if err := s.store.SaveUplink(ctx, step); err != nil {
		return s.runner.StoreError(err)
	}
	s.queue.Wake()
	return nil
}

// RefuseLoop refuses a gateway, ours included, a feed that this cloud itself follows through an uplink. So uplinks never
// form a ring, in which a feed that differs at every fetch would be passed round for ever.
func (s *Service) RefuseLoop(ctx context.Context, f *cloud.Feed, callback string) error {
	if f.AdvertSum == 0 || !strings.Contains(callback, cloud.GatewayPath) {
		return nil
	}
	u, err := s.store.Uplink(ctx, f.ID)
	if err != nil {
		return s.runner.StoreError(err)
	}
	if isActive(u, s.runner.Now()) {
		return cloud.Errorf(cloud.Forbidden, "this cloud follows that feed at %s, so a gateway that followed it here could make a loop", cloud.Origin(u.URL))
	}
	return nil
}
