package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	ct "rsscloud/internal/cloudtest"
)

// These tests run several nodes in one process. Package trials kills and freezes real ones.

func startNodes(t *testing.T, n int) []*ct.Cloud {
	t.Helper()
	t.Parallel()
	nodes := ct.StartNodes(t, n)
	nodes[0].Freeze()
	return nodes
}

func follow(t *testing.T, c *ct.Cloud, q eventlog.Query) *eventlog.Follower {
	t.Helper()
	f, err := c.Server.Cloud.Events.Follow(t.Context(), q)
	ct.Must(t, err)
	t.Cleanup(f.Close)
	return f
}

func nextBatch(t *testing.T, f *eventlog.Follower) (eventlog.Batch, error) {
	ctx, cancel := context.WithTimeout(t.Context(), ct.Patience)
	defer cancel()
	return f.Next(ctx)
}

func TestPingOnOneNodeReachesSubscribersAndStreamsOfTheOthers(t *testing.T) {
	nodes := startNodes(t, 3)
	feed := ct.NewFeed(t)
	var readers []*ct.Reader
	for i, p := range ct.Protocols() {
		readers = append(readers, ct.NewReader(t, p))
		nodes[i%3].Subscribe(readers[i], feed.URL)
	}
	stream := follow(t, nodes[1], eventlog.Query{URLs: []string{feed.URL}})
	nodes[0].Publish(feed, "one")
	first, err := nextBatch(t, stream)
	ct.Must(t, err)
	nodes[2].Publish(feed, "two")
	for _, r := range readers {
		r.Want(2)
	}
	for _, c := range nodes {
		body := c.Get("/poll", "url", feed.URL, "since", fmt.Sprint(first.Cursor), "timeout", "0").WantOK().Body
		ct.Equal(t, "events after another node's cursor", strings.Count(body, feed.URL), 1)
		ct.Equal(t, "pings in the history", len(c.History(feed.URL, cloud.RecordPing)), 2)
	}
}

func TestPingsOnAllNodesAtOnceAreOneChange(t *testing.T) {
	nodes := startNodes(t, 3)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	nodes[0].Subscribe(r, feed.URL)
	for round := 1; round <= 3; round++ {
		// The body is stored in several pieces. Its comment differs at each fetch, which does not count as a change.
		feed.OnFetch(func(w http.ResponseWriter, _ *ct.Request) bool {
			fmt.Fprint(w, ct.RSS(fmt.Sprint("<!--", time.Now().UnixNano(), "-->"), ct.Item("1", strings.Repeat(fmt.Sprint(round), 600_000))))
			return true
		})
		ct.Together(6, func(i int) { nodes[i%3].Ping(ct.REST, feed.URL).WantOK() })
		for _, c := range nodes {
			c.Drain()
		}
		ct.Contains(t, r.Want(round).Text, strings.Repeat(fmt.Sprint(round), 600_000))
	}
}

func TestLargeFanOutSpreadsOverTheNodes(t *testing.T) {
	nodes := startNodes(t, 3)
	feed := ct.NewFeed(t)
	last := nodes[2] // which has seen the others' claims
	readers := ct.SubscribeMany(t, last, ct.REST, 800, feed.URL)
	gate := ct.NewGate(t)
	for _, r := range readers {
		r.OnNotify(gate.Hold)
	}
	feed.Post("one")
	last.Ping(ct.REST, feed.URL).WantOK()
	gate.Await(3 * 64) // one node alone makes 64 calls at once to a host
	gate.Open()
	last.Drain()
	last.Publish(feed, "two")
	for _, r := range readers {
		r.Want(2)
	}
	summaries := last.History(feed.URL, cloud.RecordFanOut)
	ct.Equal(t, "fan-outs in the history", len(summaries), 2)
	ct.Equal(t, "subscribers in the summary", summaries[0].Told, 800)
}

func TestNodeThatStopsHandsItsWorkOver(t *testing.T) {
	nodes := startNodes(t, 2)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	nodes[0].Subscribe(r, feed.URL)
	gate := ct.NewGate(t)
	feed.OnFetch(gate.Hold)
	feed.Post("news")
	nodes[1].Ping(ct.REST, feed.URL).WantOK() // the ping is stored once its fetch has taken a second
	feed.OnFetch(nil)
	nodes[1].Interrupt()
	nodes[0].Advance(time.Minute)
	ct.Contains(t, r.Want(1).Text, "news")
}

// The other node's check began before the ping, so it must not be taken for the ping's.
func TestCheckOnOneNodeLeavesAnothersStoredPing(t *testing.T) {
	nodes := startNodes(t, 2)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	nodes[0].Subscribe(r, feed.URL)
	early := ct.NewGate(t)
	late := ct.NewGate(t)
	feed.Post("one")
	one := feed.Body()
	feed.OnFetch(func(w http.ResponseWriter, req *ct.Request) bool {
		early.Pass(req.Context())
		fmt.Fprint(w, one)
		return true
	})
	nodes[0].Ping(ct.REST, feed.URL).WantOK()
	feed.Post("two")
	feed.OnFetch(late.Hold)
	nodes[1].Ping(ct.REST, feed.URL).WantOK()
	feed.OnFetch(nil)
	early.Open()
	r.Await(1)
	nodes[1].Interrupt()
	nodes[0].Advance(time.Minute)
	ct.Contains(t, r.Want(2).Text, "two")
}

func TestListEditedOnOneNodeHoldsAtOnceOnAnother(t *testing.T) {
	nodes := startNodes(t, 2)
	old := ct.NewFeed(t)
	added := ct.NewFeed(t)
	editor := nodes[0].Server.Cloud.Events.Lists()
	list, err := editor.Create(t.Context(), cloud.Caller{}, []string{old.URL})
	ct.Must(t, err)
	stream := follow(t, nodes[1], eventlog.Query{List: list.ID})
	_, err = editor.Edit(t.Context(), cloud.Caller{}, list.ID, []string{added.URL}, []string{old.URL})
	ct.Must(t, err)
	nodes[0].Publish(old, "unheard")
	nodes[0].Publish(added, "news")
	b, err := nextBatch(t, stream)
	if err != nil || len(b.Events) != 1 || b.Events[0].URL != added.URL {
		t.Fatalf("got %+v (%v), want the added feed's change alone", b.Events, err)
	}
	ct.Must(t, editor.Delete(t.Context(), cloud.Caller{}, list.ID))
	_, err = nextBatch(t, stream)
	ct.Contains(t, fmt.Sprint(err), "has been deleted")
}

func TestTokensBlocksAndInboxesAreTheSameOnEveryNode(t *testing.T) {
	nodes := startNodes(t, 2)
	feed := ct.NewFeed(t)
	var box struct {
		ID       string
		Messages []struct{ Body string }
	}
	ct.Must(t, json.Unmarshal([]byte(nodes[0].Post("/api/inbox", "url", feed.URL, "protocol", "websub").WantOK().Body), &box))
	nodes[1].Publish(feed, "news")
	ct.Must(t, json.Unmarshal([]byte(nodes[0].Get("/api/inbox", "id", box.ID).WantOK().Body), &box))
	ct.Equal(t, "messages", len(box.Messages), 1)

	admin := nodes[1].Bearer(nodes[0].Token("ops", cloud.ScopeAdmin))
	stranger := ct.OwnAddr(t)
	admin.Post("/api/admin/block", "target", stranger.String()).WantOK()
	ct.Eventually(t, "the other node to refuse", func() bool { return nodes[0].From(stranger).Get("/healthz").Status == http.StatusForbidden })
}
