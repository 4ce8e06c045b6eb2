package web

import (
	"cmp"
	"maps"
	"slices"

	"rsscloud/cloud"
)

// causes has a name for each cause of failure, and advice on what a subscriber can do about it.
var causes = map[cloud.Cause]struct{ words, advice string }{
	cloud.CauseBlocked: {
		words:  "Address not allowed",
		advice: "The cloud calls public addresses only, unless its operator allows others. Behind NAT, follow /events instead.",
	},
	cloud.CauseUnreachable: {
		words:  "No connection",
		advice: "Check the callback’s host name and port, and that no firewall is in the way.",
	},
	cloud.CauseTLS: {
		words:  "Bad certificate or handshake",
		advice: "The certificate must be valid for the callback’s host name, and come with its whole chain.",
	},
	cloud.CauseTimeout: {
		words:  "Timed out",
		advice: "Answer first, and fetch the feed afterwards.",
	},
	cloud.CauseBroken: {
		words:  "Connection broke",
		advice: "Check that the port speaks the callback’s scheme, http or https, and that the program does not crash.",
	},
	cloud.CauseStatus: {
		words:  "Error status",
		advice: "The callback must answer with a 2xx status. Its own log for that moment should say why it did not.",
	},
	cloud.CauseRejected: {
		words:  "Answered no",
		advice: "The callback answered, but its body was a fault or a refusal.",
	},
	cloud.CauseTooLarge: {
		words:  "Too large",
		advice: "Keep the answer short.",
	},
	cloud.CauseBacklog: {
		words:  "Host is too far behind",
		advice: "The callback’s host answers more slowly than its notifications come.",
	},
	cloud.CauseExpired: {
		words:  "Lease ran out",
		advice: "Register again. Within a day, that also brings what was missed.",
	},
	cloud.CauseInternal: {
		words:  "The cloud’s own fault",
		advice: "There is nothing to change at the callback; the cloud tries again.",
	},
	cloud.CauseOffline: {
		words:  "Cloud not connected",
		advice: "There is nothing to change at the subscriber; it is told once the cloud has reached its XMPP server.",
	},
}

// A failureCount is the number of attempts that failed for one cause.
type failureCount struct {
	Cause cloud.Cause `json:"cause"`
	Count int64       `json:"count"`
}

// Words names the cause for people.
func (f failureCount) Words() string { return causes[f.Cause].words }

// rankFailures returns the counts with the most frequent cause first.
func rankFailures(counts map[cloud.Cause]int64) []failureCount {
	ranked := []failureCount{}
	for cause, n := range counts {
		ranked = append(ranked, failureCount{Cause: cause, Count: n})
	}
	slices.SortFunc(ranked, func(a, b failureCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause))
	})
	return ranked
}

// A protocolCount is the number of live subscriptions that use one protocol.
type protocolCount struct {
	Protocol string `json:"protocol" doc:"http-post, xml-rpc, soap, websub, push-0.3, superfeedr-atom or superfeedr-json."`
	Count    int    `json:"count"`
}

var protocolNames = map[string]string{
	"http-post":       "rssCloud, REST",
	"xml-rpc":         "rssCloud, XML-RPC",
	"soap":            "rssCloud, SOAP",
	"websub":          "WebSub",
	"push-0.3":        "PubSubHubbub 0.3",
	"superfeedr-atom": "Hub, normalised Atom",
	"superfeedr-json": "Hub, normalised JSON",
	"xmpp":            "XMPP PubSub",
}

func protocolName(protocol string) string { return cmp.Or(protocolNames[protocol], protocol) }

// Words names the protocol for people.
func (p protocolCount) Words() string { return protocolName(p.Protocol) }

func countProtocols(live map[cloud.Protocol]int) (counts []protocolCount, total int) {
	counts = []protocolCount{}
	for _, p := range slices.Sorted(maps.Keys(live)) {
		counts = append(counts, protocolCount{Protocol: p.String(), Count: live[p]})
		total += live[p]
	}
	return counts, total
}
