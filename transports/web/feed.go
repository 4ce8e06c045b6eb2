package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/poll"
)

const (
	defaultRecords = "100"
	maxRecords     = 1000
)

var feedParam = param{"url", "The feed's URL.", required}

// A feedState is what anyone who knows a feed's URL may see.
type feedState struct {
	URL         string          `json:"url"`
	Title       string          `json:"title,omitzero"`
	Listed      bool            `json:"listed" doc:"Whether it shows in public lists and the firehose."`
	Hosted      bool            `json:"hosted,omitzero" doc:"Whether its URL is that of a feed hosted here."`
	Version     int64           `json:"version" doc:"The number of changes seen."`
	Changed     time.Time       `json:"changed,omitzero"`
	NextLook    time.Time       `json:"nextLook,omitzero"`
	Watch       watch           `json:"watch"`
	Subscribers int             `json:"subscribers" doc:"Those whose lease is running."`
	Protocols   []protocolCount `json:"protocols"`
	Expired     int             `json:"expired"`
	Followed    bool            `json:"followed" doc:"Whether a stream or a list names it."`
	Owed        int             `json:"owed" doc:"Subscribers who have yet to be told of the last change."`
	NextRetry   time.Time       `json:"nextRetry,omitzero"`
	Failures    []failureCount  `json:"failures" doc:"The failed attempts in history, by cause."`
	Aliases     []string        `json:"aliases" doc:"The listed feeds that a ping for this one also reaches."`
	History     []record        `json:"history" doc:"Newest first."`
	More        bool            `json:"-"`
}

func (h *Handler) feedPage() page {
	return page{
		path: "/feed", api: "/api/feed", template: "feed.html", form: true,
		get: does(h.feedState, "A feed's state and history", feedParam, param{"limit", "How many records, from 1 to 1000; 100 by default.", optional}),
	}
}

func (h *Handler) feedState(r request) (feedState, error) {
	url, err := feedQuery(r.form)
	if err != nil {
		return feedState{}, err
	}
	limit, err := strconv.Atoi(cmp.Or(r.form.Get("limit"), defaultRecords))
	if err != nil || limit < 1 || limit > maxRecords {
		return feedState{}, cloud.Errorf(cloud.Invalid, "limit must be a number from 1 to %d", maxRecords)
	}
	f, err := h.core.Reports.Feed(r.context(), url, limit)
	state := feedState{
		URL: url, Title: f.Title, Listed: f.Public, Version: f.Version, Changed: f.Changed.UTC(), NextLook: f.NextLook.UTC(),
		Watch: newWatch(f.Watch), Expired: f.Expired, Followed: f.Followed, Owed: f.Owed, NextRetry: f.NextRetry.UTC(),
		Aliases: append([]string{}, f.Aliases...), History: newRecords(f.History), More: len(f.History) == limit && limit < maxRecords,
	}
	state.Hosted = strings.HasPrefix(f.URL, h.core.HostedFeeds.URL(""))
	state.Protocols, state.Subscribers = countProtocols(f.Live)
	failures := map[cloud.Cause]int64{}
	for _, record := range f.History {
		if record.Kind == cloud.RecordNotification && record.Failed > 0 {
			failures[record.Cause] += int64(record.Failed)
		}
	}
	state.Failures = rankFailures(failures)
	return state, err
}

// LastCheck is the newest record of a fetch, if there is one.
func (f feedState) LastCheck() *record {
	if i := slices.IndexFunc(f.History, func(r record) bool { return checkNames[r.Kind] != "" }); i >= 0 {
		return &f.History[i]
	}
	return nil
}

// PollWasFirst reports whether the latest change was found by a poll, shortly before a ping that found nothing new.
func (f feedState) PollWasFirst() bool {
	i := slices.IndexFunc(f.History, func(r record) bool { return r.Outcome == cloud.Changed })
	return i >= 0 && f.History[i].Kind == cloud.RecordPoll && slices.ContainsFunc(f.History[:i], func(r record) bool {
		return r.Kind == cloud.RecordPing && r.Time.Sub(f.History[i].Time) < poll.AnnounceGrace
	})
}

// A moment is a line of the timeline: the newest of a run of like records.
type moment struct {
	record
	Repeats int // how many records or, for notifications, attempts it stands for; zero if only itself
}

// Timeline folds retries and second looks that said the same, so that they don't bury the rest.
func (f feedState) Timeline() (moments []moment) {
	run := 0 // where the moments since the last ping or fan-out start
	for _, r := range f.History {
		i := slices.IndexFunc(moments[run:], func(m moment) bool {
			return m.Kind == r.Kind && m.Outcome == r.Outcome && m.Version == r.Version && m.Detail == r.Detail
		})
		if i < 0 {
			if moments = append(moments, moment{record: r}); r.Kind != cloud.RecordNotification && r.Kind != cloud.RecordRecheck {
				run = len(moments)
			}
			continue
		}
		if m := &moments[run+i]; r.Told > 0 {
			m.Told += r.Told
		} else {
			m.Repeats = cmp.Or(m.Repeats, max(m.Failed, 1)) + max(r.Failed, 1)
		}
	}
	return moments
}

// Headline differs from a record's for a run of failures, since history can't tell one subscriber's from another's.
func (m moment) Headline() string {
	if m.Kind == cloud.RecordNotification && m.Repeats > 0 {
		return counted(strconv.Itoa(m.Repeats), "attempt") + " to tell subscribers failed"
	}
	return m.record.Headline()
}
