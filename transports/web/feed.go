package web

import (
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/poll"
)

const (
	defaultRecords = 100
	maxRecords     = 1000
)

// A feedState is what anyone who knows a feed's URL may see.
type feedState struct {
	URL         string          `json:"url"`
	Title       string          `json:"title,omitzero"`
	Listed      bool            `json:"listed" doc:"Whether it shows in public lists and the firehose."`
	Hosted      bool            `json:"hosted,omitzero" doc:"Whether its URL is that of a feed hosted here."`
	Version     int64           `json:"version" doc:"The number of changes seen."`
	Changed     time.Time       `json:"changed,omitzero"`
	NextLook    time.Time       `json:"nextLook,omitzero"`
	Warnings    []string        `json:"warnings" doc:"What is ambiguous or wrong in its last copy, though no check failed for it."`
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
	More        bool            `json:"-"` // whether a higher limit might show more history
}

func (h *Handler) feedPage() page {
	return page{
		path:      "/feed",
		apiPath:   "/api/feed",
		templates: []string{"feed.html"},
		isForm:    true,
		get: newAction(h.feedState, "A feed's state and history",
			feedParam,
			optionalParam("limit", "How many records, from 1 to 1000; 100 by default.")),
	}
}

func (h *Handler) feedState(r request) (feedState, error) {
	url, err := readFeedURL(r.form)
	if err != nil {
		return feedState{}, err
	}
	limit, err := readLimit(r.form, defaultRecords, maxRecords)
	if err != nil {
		return feedState{}, err
	}
	report, err := h.core.Reports.Feed(r.context(), url, limit)
	if err != nil {
		return feedState{}, err
	}
	protocols, subscribers := countProtocols(report.Live)
	return feedState{
		URL:         url,
		Title:       report.Title,
		Listed:      report.Public,
		Hosted:      strings.HasPrefix(report.URL, h.core.HostedFeeds.URL("")),
		Version:     report.Version,
		Changed:     report.Changed.UTC(),
		NextLook:    report.NextLook.UTC(),
		Warnings:    append([]string{}, report.Warnings...),
		Watch:       newWatch(report.Watch),
		Subscribers: subscribers,
		Protocols:   protocols,
		Expired:     report.Expired,
		Followed:    report.Followed,
		Owed:        report.Owed,
		NextRetry:   report.NextRetry.UTC(),
		Failures:    rankFailures(countFailures(report.History)),
		Aliases:     append([]string{}, report.Aliases...), // never nil, which JSON would write as null
		History:     convertAll(report.History, newRecord),
		More:        len(report.History) == limit && limit < maxRecords,
	}, nil
}

// countFailures counts the failed notification attempts in a history, by cause.
func countFailures(history []cloud.Record) map[cloud.Cause]int64 {
	failures := map[cloud.Cause]int64{}
	for _, r := range history {
		if r.Kind == cloud.RecordNotification && r.Failed > 0 {
			failures[r.Cause] += int64(r.Failed)
		}
	}
	return failures
}

// LastCheck returns the newest record of a check, or nil if there is none.
func (f feedState) LastCheck() *record {
	i := slices.IndexFunc(f.History, record.isCheck)
	if i < 0 {
		return nil
	}
	return &f.History[i]
}

// PollWasFirst reports whether the latest change was found by a poll, shortly before a ping that found nothing new.
func (f feedState) PollWasFirst() bool {
	i := slices.IndexFunc(f.History, func(r record) bool { return r.Outcome == cloud.Changed })
	if i < 0 || f.History[i].Kind != cloud.RecordPoll {
		return false
	}
	newerRecords := f.History[:i]
	return slices.ContainsFunc(newerRecords, func(r record) bool {
		return r.Kind == cloud.RecordPing && r.Time.Sub(f.History[i].Time) < poll.AnnounceGrace
	})
}
