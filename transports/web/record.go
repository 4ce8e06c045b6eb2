package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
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
		Time: r.At.UTC(), Kind: r.Kind, Outcome: r.Outcome, Version: r.Version, Told: r.Told, Failed: r.Failed, Open: r.Open,
		Millis: inMillis(r.Took), Cause: r.Cause, Status: r.Status, Detail: r.Detail, Next: r.Next.UTC(),
	}
}

func newRecords(from []cloud.Record) []record {
	records := make([]record, len(from))
	for i, r := range from {
		records[i] = newRecord(r)
	}
	return records
}

func inMillis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

var (
	checkNames = map[cloud.RecordKind]string{
		cloud.RecordPing: "Pinged", cloud.RecordRecheck: "Looked again", cloud.RecordFetch: "Fetched", cloud.RecordPoll: "Polled",
		cloud.RecordUpload: "Uploaded", cloud.RecordFatPing: "Pinged with content",
	}
	outcomes = map[cloud.Outcome]struct{ words, tone string }{
		cloud.Changed:       {"the feed had changed", "info"},
		cloud.Unchanged:     {"nothing new", ""},
		cloud.Baseline:      {"first sight of the feed", ""},
		cloud.NotRead:       {"the feed could not be read", "bad"},
		cloud.Forwarded:     {"it is a page, so its feeds were pinged", ""},
		cloud.Deferred:      {"stored, to be checked later", "warn"},
		cloud.Delivered:     {"delivered", "good"},
		cloud.NotDelivered:  {"failed", "bad"},
		cloud.Subscribed:    {"subscribed", "good"},
		cloud.NotSubscribed: {"could not subscribe", "warn"},
		cloud.Unsubscribed:  {"unsubscribed", ""},
		cloud.Withheld:      {"withheld", "warn"},
		cloud.Abandoned:     {"given up", "bad"},
	}
)

// Headline says what happened, in plain words.
func (r record) Headline() string {
	subscribers := func(n int) string { return counted(strconv.Itoa(n), "subscriber") }
	switch all := r.Told + r.Failed + r.Open; {
	case r.Kind == cloud.RecordFanOut && all == 0:
		return "No first attempts to make"
	case r.Kind == cloud.RecordFanOut && r.Told == all:
		return "Told " + subscribers(all)
	case r.Kind == cloud.RecordFanOut:
		return fmt.Sprintf("Told %s of %s", groupDigits(strconv.Itoa(r.Told)), subscribers(all))
	case r.Kind == cloud.RecordNotification && r.Failed > 0:
		return "Could not tell " + subscribers(r.Failed)
	case r.Kind == cloud.RecordNotification:
		return "Caught up with " + subscribers(r.Told)
	case r.Kind == cloud.RecordRelay && r.Outcome == cloud.Delivered:
		return "Relayed to another ping server"
	case r.Kind == cloud.RecordMatch:
		return "New entries matched the query"
	case r.Kind == cloud.RecordUpstream:
		return "At the feed’s own cloud or hub: " + outcomes[r.Outcome].words
	case checkNames[r.Kind] == "":
		return capital(string(r.Kind)) + ": " + outcomes[r.Outcome].words
	}
	return checkNames[r.Kind] + ": " + outcomes[r.Outcome].words
}

// Tone is the class that colours the record.
func (r record) Tone() string {
	if r.Kind == cloud.RecordFanOut && r.Failed+r.Open > 0 {
		return "warn"
	}
	return outcomes[r.Outcome].tone
}

// causes say what each failure means, and what a subscriber can do about it.
var causes = map[cloud.Cause]struct{ words, advice string }{
	cloud.CauseBlocked:     {"Address not allowed", "The cloud calls public addresses only, unless its operator allows others. Behind NAT, follow /events instead."},
	cloud.CauseUnreachable: {"No connection", "Check the callback’s host name and port, and that no firewall is in the way."},
	cloud.CauseTLS:         {"Bad certificate or handshake", "The certificate must be valid for the callback’s host name, and come with its whole chain."},
	cloud.CauseTimeout:     {"Timed out", "Answer first, and fetch the feed afterwards."},
	cloud.CauseBroken:      {"Connection broke", "Check that the port speaks the callback’s scheme, http or https, and that the program does not crash."},
	cloud.CauseStatus:      {"Error status", "The callback must answer with a 2xx status. Its own log for that moment should say why it did not."},
	cloud.CauseRejected:    {"Answered no", "The callback answered, but its body was a fault or a refusal."},
	cloud.CauseTooLarge:    {"Too large", "Keep the answer short."},
	cloud.CauseBacklog:     {"Host is too far behind", "The callback’s host answers more slowly than its notifications come."},
	cloud.CauseExpired:     {"Lease ran out", "Register again. Within a day, that also brings what was missed."},
	cloud.CauseInternal:    {"The cloud’s own fault", "There is nothing to change at the callback; the cloud tries again."},
	cloud.CauseOffline:     {"Cloud not connected", "There is nothing to change at the subscriber; it is told once the cloud has reached its XMPP server."},
}

// A failureCount is the failed attempts of one cause.
type failureCount struct {
	Cause cloud.Cause `json:"cause"`
	Count int64       `json:"count"`
}

// Words names the cause for people.
func (f failureCount) Words() string { return causes[f.Cause].words }

func rankFailures(counts map[cloud.Cause]int64) []failureCount {
	ranked := []failureCount{}
	for cause, n := range counts {
		ranked = append(ranked, failureCount{cause, n})
	}
	slices.SortFunc(ranked, func(a, b failureCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause))
	})
	return ranked
}

// A protocolCount is the live subscriptions in one protocol.
type protocolCount struct {
	Protocol string `json:"protocol" doc:"http-post, xml-rpc, soap, websub, push-0.3, superfeedr-atom or superfeedr-json."`
	Count    int    `json:"count"`
}

var protocolNames = map[string]string{
	"http-post": "rssCloud, REST", "xml-rpc": "rssCloud, XML-RPC", "soap": "rssCloud, SOAP", "websub": "WebSub", "push-0.3": "PubSubHubbub 0.3",
	"superfeedr-atom": "Hub, normalised Atom", "superfeedr-json": "Hub, normalised JSON", "xmpp": "XMPP PubSub",
}

// Words names the protocol for people.
func (p protocolCount) Words() string { return cmp.Or(protocolNames[p.Protocol], p.Protocol) }

func countProtocols(live map[cloud.Protocol]int) (counts []protocolCount, total int) {
	counts = []protocolCount{}
	for _, p := range slices.Sorted(maps.Keys(live)) {
		counts, total = append(counts, protocolCount{p.String(), live[p]}), total+live[p]
	}
	return counts, total
}
