package web

import (
	"fmt"
	"strconv"
	"time"

	"rsscloud/cloud"
)

// A record is one line of a history.
type record struct {
	Time    time.Time        `json:"time"`
	Kind    cloud.RecordKind `json:"kind" doc:"Such as ping, look, poll, fetch, fan-out, notification or upstream."`
	Outcome cloud.Outcome    `json:"outcome" doc:"Such as changed, unchanged, baseline, unreadable, delivered or failed."`
	Version int64            `json:"version,omitzero" doc:"The feed's, which rises with each change."`
	Told    int              `json:"told,omitzero"`
	Failed  int              `json:"failed,omitzero"`
	Open    int              `json:"open,omitzero" doc:"Notifications still unanswered when their fan-out ended. They get records of their own."`
	Millis  float64          `json:"ms,omitzero" doc:"How long it took."`
	Cause   cloud.Cause      `json:"cause,omitzero"`
	Status  int              `json:"status,omitzero" doc:"The HTTP status, if one came. History has it only for failures."`
	Detail  string           `json:"detail,omitzero"`
	Next    time.Time        `json:"next,omitzero" doc:"The next look or try, as planned then."`
}

func newRecord(r cloud.Record) record {
	return record{
		Time:    r.At.UTC(),
		Kind:    r.Kind,
		Outcome: r.Outcome,
		Version: r.Version,
		Told:    r.Told,
		Failed:  r.Failed,
		Open:    r.Open,
		Millis:  toMillis(r.Took),
		Cause:   r.Cause,
		Status:  r.Status,
		Detail:  r.Detail,
		Next:    r.Next.UTC(),
	}
}

func toMillis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// checkNames has the words that begin the headline of each kind of check.
var checkNames = map[cloud.RecordKind]string{
	cloud.RecordPing:    "Pinged",
	cloud.RecordRecheck: "Looked again",
	cloud.RecordFetch:   "Fetched",
	cloud.RecordPoll:    "Polled",
	cloud.RecordUpload:  "Uploaded",
	cloud.RecordFatPing: "Pinged with content",
}

// outcomes has the words for each outcome, and the CSS class that colours it.
var outcomes = map[cloud.Outcome]struct{ words, tone string }{
	cloud.Changed:       {words: "the feed had changed", tone: "info"},
	cloud.Unchanged:     {words: "nothing new"},
	cloud.Baseline:      {words: "first sight of the feed"},
	cloud.NotRead:       {words: "the feed could not be read", tone: "bad"},
	cloud.Forwarded:     {words: "it is a page, so its feeds were pinged"},
	cloud.Deferred:      {words: "stored, to be checked later", tone: "warn"},
	cloud.Delivered:     {words: "delivered", tone: "good"},
	cloud.NotDelivered:  {words: "failed", tone: "bad"},
	cloud.Subscribed:    {words: "subscribed", tone: "good"},
	cloud.NotSubscribed: {words: "could not subscribe", tone: "warn"},
	cloud.Unsubscribed:  {words: "unsubscribed"},
	cloud.Withheld:      {words: "withheld", tone: "warn"},
	cloud.Abandoned:     {words: "given up", tone: "bad"},
}

func (r record) isCheck() bool { return checkNames[r.Kind] != "" }

// Words describes the record's outcome for people.
func (r record) Words() string { return outcomes[r.Outcome].words }

// Headline says what happened, in plain words.
func (r record) Headline() string {
	switch {
	case r.Kind == cloud.RecordFanOut:
		return r.fanOutHeadline()
	case r.Kind == cloud.RecordNotification && r.Failed > 0:
		return "Could not tell " + countSubscribers(r.Failed)
	case r.Kind == cloud.RecordNotification:
		return "Caught up with " + countSubscribers(r.Told)
	case r.Kind == cloud.RecordRelay && r.Outcome == cloud.Delivered:
		return "Relayed to another ping server"
	case r.Kind == cloud.RecordMatch:
		return "New entries matched the query"
	case r.Kind == cloud.RecordUpstream:
		return "At the feed’s own cloud or hub: " + r.Words()
	case r.isCheck():
		return checkNames[r.Kind] + ": " + r.Words()
	}
	return capitalize(string(r.Kind)) + ": " + r.Words()
}

func (r record) fanOutHeadline() string {
	total := r.Told + r.Failed + r.Open
	if total == 0 {
		return "No first attempts to make"
	}
	if r.Told == total {
		return "Told " + countSubscribers(total)
	}
	return fmt.Sprintf("Told %s of %s", groupDigits(strconv.Itoa(r.Told)), countSubscribers(total))
}

func countSubscribers(n int) string { return countNoun(strconv.Itoa(n), "subscriber") }

// Tone returns the CSS class that colours the record.
func (r record) Tone() string {
	if r.Kind == cloud.RecordFanOut && r.Failed+r.Open > 0 {
		return "warn"
	}
	return outcomes[r.Outcome].tone
}
