//go:build interop

package interop

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// converse takes a client and a subscriber from testdata through registration, a ping and two refusals.
//
// A client is run with "register PROCEDURE PORT PATH PROTOCOL FEED..." or "ping FEED", and prints "true" or
// "fault CODE: TEXT". A subscriber prints its address, and then "told URL" for each call to notify at /RPC2.
func converse(t *testing.T, subscriber *process, protocol, fault string, client ...string) {
	t.Helper()
	feed := startFeed(t)
	port := subscriber.await(`127\.0\.0\.1:(\d+)\D`)[1]
	call := func(args ...string) string {
		t.Helper()
		return run(t, t.TempDir(), client[0], slices.Concat(client[1:], args)...)
	}
	told := `told ` + regexp.QuoteMeta(feed.url) + `\n`

	if got := call("register", "notify", port, "/RPC2", protocol, feed.url, feed.missing); got != "true" {
		t.Fatalf("registering a feed beside a missing one: %s", got)
	}
	subscriber.await(told)
	feed.publish()
	if got := call("ping", feed.url); got != "true" {
		t.Fatalf("ping: %s", got)
	}
	subscriber.await(`(?s)` + told + `.*` + told)

	for _, refusal := range []struct{ procedure, feed, cause string }{
		{"notify", feed.missing, "404 Not Found"},
		{"unknownToTheSubscriber", feed.url, "when we tested the handler"},
	} {
		got := call("register", refusal.procedure, port, "/RPC2", protocol, refusal.feed)
		if !strings.HasPrefix(got, fault) || !strings.Contains(got, refusal.cause) {
			t.Errorf("registering %s for %s: %s\nwant %s… %s", refusal.procedure, refusal.feed, got, fault, refusal.cause)
		}
	}
}
