package poll

import (
	"cmp"
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery/entry"
)

// A Watch says how a feed is watched, and what came of its last fetch.
type Watch struct {
	By  Watcher
	Hub string // with ByHub, that hub's origin
	// Period is the time between polls, and Next is when one is due. Both are zero if the feed is not polled. With ByPings
	// and ByHub they are those of the safety check.
	Period time.Duration
	Next   time.Time
	// LastFetch is the last check for any reason, and LastPoll is the last poll. Each has no At if there was none. Its
	// Status is the HTTP status if one came, for a success too.
	LastFetch, LastPoll cloud.Record
	Warnings            []string // the feed's
}

// A Reporter says how feeds are watched.
type Reporter struct {
	runner   *work.Runner
	store    Store
	rules    *admit.Rules
	shortest time.Duration
}

// NewReporter returns a Reporter for a cloud with this shortest time between polls.
func NewReporter(runner *work.Runner, store Store, rules *admit.Rules, shortest time.Duration) *Reporter {
	return &Reporter{runner, store, rules, shortest}
}

// Watch returns how the feed at a canonical URL is watched. It costs three reads by key.
func (r *Reporter) Watch(ctx context.Context, url string) (Watch, error) {
	return r.watch(ctx, url, cloud.Record{})
}

func (r *Reporter) watch(ctx context.Context, url string, lastCheck cloud.Record) (Watch, error) {
	watch := Watch{By: ByPings, LastFetch: lastCheck}
	switch {
	case r.rules.IsTrack(url):
		watch.By = ByTrack
	case r.rules.Owns(url):
		watch.By = ByHosting
	}
	w, err := r.store.Watched(ctx, url)
	if err != nil || w.ID == 0 {
		return watch, r.runner.StoreError(err)
	}
	watch.Warnings = w.Warnings
	if lastCheck.At.IsZero() {
		watch.LastFetch, err = r.store.LastCheck(ctx, w.ID)
	}
	if err != nil || r.rules.Owns(url) {
		return watch, r.runner.StoreError(err)
	}
	if last := &watch.LastFetch; !last.At.IsZero() && last.Outcome != cloud.NotRead {
		last.Status = cmp.Or(last.Status, cloud.StatusOK)
	}

	now := r.runner.Now()
	polled := r.shortest > 0 && w.Readers > 0 && r.rules.Serves(url)
	switch {
	case polled:
		watch.By = watcherOf(w, now)
	case w.HubUntil.After(now):
		watch.By = ByHub
	}
	if watch.By == ByHub {
		watch.Hub = cloud.Origin(w.Hub)
	}
	if !polled {
		return watch, nil
	}
	t, err := r.store.LastTask(ctx, cloud.TaskPoll, url, url)
	if t != nil {
		r.addSchedule(&watch, w, *t, now)
	}
	return watch, r.runner.StoreError(err)
}

func (r *Reporter) addSchedule(watch *Watch, w cloud.Watched, t cloud.Task, now time.Time) {
	s := stateOf(t)
	watch.LastPoll = s.record()
	if !s.At.Before(watch.LastFetch.At) {
		watch.LastFetch = watch.LastPoll
	}
	watch.Period = s.interval(w, r.shortest, now)
	watch.Next = later(later(t.Due, now), s.skipUntil(w, r.shortest, now))
	if t.Claimed && now.Sub(watch.LastFetch.At) < r.shortest { // the poll has just run, and its task is not saved yet
		watch.Next = later(watch.Next, watch.LastFetch.At.Add(watch.Period))
	}
}

// Status is Watch in Superfeedr's terms. It names the feed as topic spells it. A lastCheck that has a time saves a read.
func (r *Reporter) Status(ctx context.Context, topic string, lastCheck cloud.Record) (entry.Status, error) {
	url, err := r.rules.FeedURL(topic)
	if err != nil {
		return entry.Status{}, cloud.Errorf(cloud.Invalid, "topic %v", err)
	}
	w, err := r.watch(ctx, url, lastCheck)
	last := w.LastFetch
	s := entry.Status{Feed: topic, Code: last.Status, Message: last.Detail, LastFetch: last.At, NextFetch: w.Next, Period: w.Period}
	if last.Outcome != cloud.NotRead {
		s.Code = cmp.Or(s.Code, cloud.StatusOK)
		s.Message = string(last.Outcome)
		s.LastParse = last.At
	}
	for _, warning := range w.Warnings {
		s.Message += "; " + warning
	}
	return s, err
}
