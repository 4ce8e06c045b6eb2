package subscribe

import (
	"time"

	"github.com/maypok86/otter/v2"

	"rsscloud/cloud"
)

// A Refusal is why the last request for a subscription came to nothing.
type Refusal struct {
	At  time.Time
	Why string
}

// newRefusals keeps refusals only in memory, so that a call without consent still writes nothing.
func newRefusals() *otter.Cache[int64, Refusal] {
	return otter.Must(&otter.Options[int64, Refusal]{
		MaximumWeight: 4 << 20,
		Weigher:       func(_ int64, r Refusal) uint32 { return uint32(128 + len(r.Why)) },
	})
}

// refusalKey is the hub's key, which is the same for all spellings of the URLs.
func refusalKey(topic, callback string) int64 {
	return cloud.Subscription{Topic: topic, Callback: callback, Protocol: cloud.WebSub}.Key()
}

// LastRefusal returns why the last request for a subscription was refused, if it was and this node remembers.
func (s *Service) LastRefusal(topic, callback string) (Refusal, bool) {
	return s.refusals.GetIfPresent(refusalKey(topic, callback))
}

// noteOutcome remembers how the last request for a subscription ended.
func (s *Service) noteOutcome(topic, callback string, refusal error) {
	if refusal == nil {
		if s.refusals.EstimatedSize() > 0 {
			s.refusals.Invalidate(refusalKey(topic, callback))
		}
		return
	}
	e := cloud.AsError(refusal)
	why := e.Message
	switch e.Code { //nolint:exhaustive // the other messages are shown as they are
	case cloud.Unreadable:
		why = "the feed could not be read: " + why
	case cloud.Limited:
		why = "it was past one of the cloud's limits" // the message may name the caller's address
	}
	s.refusals.Set(refusalKey(topic, callback), Refusal{At: s.runner.Now(), Why: why})
}
