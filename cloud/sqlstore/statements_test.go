package sqlstore_test

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/memory"
	ct "rsscloud/internal/cloudtest"
)

// TestEveryStatementRuns runs all of the store's SQL on each database. On PostgreSQL that checks every statement against
// the rules in postgres/dialect.go, since a statement that breaks one is an error.
//
// To make sure that nothing is left out, it looks for each piece of SQL in the package's source among the statements that
// ran. If it reports a piece that you have added, add a call that reaches it to one of the use functions below.
func TestEveryStatementRuns(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		quoted := regexp.MustCompile(`'[^']*'`)
		for _, statement := range useEverything(openStore(t, ct.NewFile(t))) {
			texts := strings.Join(quoted.FindAllString(statement, -1), "")
			if strings.Contains(texts, "?") {
				t.Errorf("SQLite's dialect would take a quoted ? for a parameter in: %s", statement)
			}
		}
	})
	// Only this run can be complete, because some statements are used only in a cluster.
	t.Run("PostgreSQL", func(t *testing.T) {
		_, node := newCluster(t)
		ran := useEverything(node)
		for _, piece := range sqlInSource(t) {
			if !slices.ContainsFunc(ran, func(statement string) bool { return strings.Contains(statement, piece.text) }) {
				t.Errorf("%s: this SQL never ran: %s", piece.position, piece.text)
			}
		}
	})
}

type sqlPiece struct {
	position token.Position
	text     string
}

// sqlInSource returns the package's string literals that are in backquotes, or that start like a statement.
func sqlInSource(t *testing.T) (pieces []sqlPiece) {
	isSQL := regexp.MustCompile("^`|^\" *(SELECT|INSERT|UPDATE|DELETE|WITH) ")
	paths, _ := filepath.Glob("*.go") // Only a bad pattern is an error.
	files := token.NewFileSet()
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			literal, ok := node.(*ast.BasicLit)
			if ok && isSQL.MatchString(literal.Value) {
				text, _ := strconv.Unquote(literal.Value) // The parser has accepted it.
				pieces = append(pieces, sqlPiece{files.Position(literal.Pos()), text})
			}
		}
	}
	if len(pieces) == 0 {
		t.Fatal("found no SQL in the source")
	}
	return pieces
}

// useEverything calls every method of an empty store, and returns the statements that ran. Each of its steps relies on the
// rows that the earlier ones left.
func useEverything(s *store) []string {
	var mu sync.Mutex
	var ran []string
	s.sql().ObserveStatements(func(query string) {
		mu.Lock()
		defer mu.Unlock()
		ran = append(ran, query)
	})
	for _, use := range []func(*store){
		useSubscriptions, useChecks, useDeliveries, useTasks, useListings, useEvents, useFollowsAndLists, useUplinks,
		useTrack, useHosting, useAccounts, useAdmin, useReports, useSweep,
	} {
		use(s)
	}
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(ran)
}

// ok ends the test if the last of a call's results is an error.
func (s *store) ok(results ...any) {
	s.t.Helper()
	err, _ := results[len(results)-1].(error)
	s.must(err)
}

func useSubscriptions(s *store) {
	ctx := s.t.Context()
	s.subscribe(600) // These are enough for two slices of a fan-out, and for several steps of a sweep.

	request := cloud.Task{Kind: cloud.TaskVerify, Key: "request", Due: s.now}
	s.must(s.PutTask(ctx, request))
	s.must(s.Unsubscribe(ctx, feedURL, 1, cloud.Answer{FirstKey: request.Key, Key: request.Key, Stored: true}))

	sub := cloud.Subscription{Topic: feedURL, Callback: "https://reader.example.com/imported", Protocol: cloud.REST}
	imported := cloud.Import{Lease: cloud.Lease{Subscription: sub, FeedURL: feedURL}, Expires: s.now.Add(time.Hour)}
	s.ok(s.Import(ctx, []cloud.Import{imported, imported}, s.now))
	s.must(s.EachSubscription(ctx, func(cloud.Subscription, time.Time) error { return nil }))
}

func useChecks(s *store) {
	ctx := s.t.Context()
	large := make([]byte, 600<<10)
	baseline := &cloud.Check{
		Feed: s.feed(), Record: cloud.Record{At: s.now, Outcome: cloud.Baseline},
		Snapshot: &cloud.Snapshot{Digest: []byte{1}, AdvertSum: 1, Pushed: []byte{1}}, DropBody: true, Body: &cloud.Body{Bytes: large},
		Aliases: []cloud.Alias{1}, Upstreams: []cloud.Upstream{{URL: "https://hub.example.com/"}}, DropRecheck: feedURL,
	}
	s.ok(s.RecordCheck(ctx, baseline))
	if _, err := s.RecordCheck(ctx, baseline); !errors.Is(err, cloud.ErrOvertaken) {
		s.t.Fatalf("a second baseline: %v", err)
	}
	s.body()
	s.must(s.KeepBody(ctx, s.feed().ID, s.now))
	s.ok(s.Aliases(ctx, 1, "", 10))
}

func useDeliveries(s *store) {
	ctx := s.t.Context()
	fanOut := *s.change(make([]byte, 600<<10))
	second := s.changeOf(s.feed(), []byte("news"))
	second.Entries = []cloud.EntryBatch{{Packed: []byte("entries"), News: cloud.NewsEntries}}
	second.Memory = memory.Changes{Pages: []memory.Page{{Bytes: []byte("page")}}, Count: 1}
	second.Warnings = []string{"a warning"}
	second.Weblog = &cloud.Weblog{Name: "A blog", Site: "https://blog.example.com/"}
	second.Relays = []cloud.Task{{Kind: cloud.TaskRelay, Key: "relay"}}
	s.ok(s.RecordCheck(ctx, second))
	s.ok(s.Entries(ctx, fanOut.FeedID, 2))
	s.ok(s.News(ctx, fanOut.FeedID, 1, 2))
	s.ok(s.Memory(ctx, fanOut.FeedID))

	key := s.subscribe(1)[0].Key
	s.saveResults(cloud.ResultBatch{
		Results: []cloud.Result{
			{FeedID: fanOut.FeedID, Key: key, Claim: fanOut.Claim, Due: s.now, Gone: s.now, Record: &cloud.Record{At: s.now}},
			{FeedID: fanOut.FeedID, Key: key, Due: s.now, Late: 1},
		},
		Progress: []cloud.Progress{{FanOut: fanOut, Hasten: true}, {FanOut: fanOut, Finished: true}},
	})
	otherSlices, err := s.ClaimFanOuts(ctx, s.now.Add(time.Minute), 10)
	s.must(err)
	for _, slice := range otherSlices {
		s.saveResults(cloud.ResultBatch{Progress: []cloud.Progress{{FanOut: slice, Finished: true}}})
	}
	s.must(s.MakeDue(ctx, cloud.SubscriptionID{FeedID: fanOut.FeedID, Key: key}, s.now))
	s.ok(s.ClaimOwed(ctx, s.now, 10, cloud.XMPP))
	s.ok(s.Idle(ctx, s.now, cloud.XMPP))
	s.must(s.sql().FreeClaims(fanOut.Claim, fanOut.Claim))
	s.ok(s.ClaimFanOuts(ctx, s.now, 10))
}

func useTasks(s *store) {
	ctx := s.t.Context()
	task := cloud.Task{Kind: cloud.TaskListing, Key: "page", Due: s.now}
	s.ok(s.AddTask(ctx, task))
	s.ok(s.FirstDue(ctx, task.Kind))
	s.ok(s.ClaimTasks(ctx, task.Kind, s.now, 10))
	s.ok(s.LastTask(ctx, task.Kind, "a", "z"))
	s.must(s.SaveRelay(ctx, task, feedURL, cloud.Record{At: s.now}))
	s.must(s.UpdateTask(ctx, task))
	s.must(s.ReleaseTask(ctx, task, s.now))
	s.must(s.DropTask(ctx, task.Kind, task.Key))
	s.ok(s.Watched(ctx, feedURL))
}

func useListings(s *store) {
	const page = "https://blog.example.com/"
	ctx := s.t.Context()
	id := s.feed().ID
	s.must(s.RecordListing(ctx, id, page, true, s.now))
	s.ok(s.ListingTime(ctx, id, page))
	s.ok(s.WeblogChanges(ctx, s.now, false, 10))
	s.ok(s.ChangesOfWeblog(ctx, page, time.Time{}, 10))
	s.must(s.Withhold(ctx, id, true))
	s.must(s.Withhold(ctx, id, false))
}

func useEvents(s *store) {
	ctx := s.t.Context()
	s.must(s.AdvanceEventID(ctx, 1000, s.now))
	s.ok(s.Step(ctx, 1, 1))
	s.ok(s.Step(ctx, 1, -1))
	s.ok(s.Events(ctx, cloud.Scan{Through: 1000, Limit: 10}))
	s.ok(s.Events(ctx, cloud.Scan{Through: 1000, Limit: 10, Backward: true, ListedOnly: true, IDJumps: true, FeedMask: []byte{1}}))
	s.ok(s.CursorAt(ctx, s.now))
	s.ok(s.FirehoseEntries(ctx, s.now))
}

func useFollowsAndLists(s *store) {
	ctx := s.t.Context()
	feeds := numberedFeeds(0, 11)
	s.must(s.FollowFeeds(ctx, cloud.FollowRequest{Feeds: []*cloud.FollowedFeed{&feeds[0]}, Now: s.now, Until: s.now, QueueBaselines: true}))
	s.must(s.KeepFollowed(ctx, []int64{feeds[0].ID}, s.now, s.now))
	s.addList("list", feeds)
	s.must(s.EditList(ctx, "list", nil, feeds[:1]))
	s.ok(s.UseList(ctx, "list", s.now.Add(2*time.Hour)))
	s.ok(s.ListFeeds(ctx, "list"))
	s.ok(s.sql().ListFeedsAmong(ctx, "list", urlsOf(feeds)))
	s.ok(s.ListBytes(ctx, "list"))
	s.ok(s.ListsSize(ctx, "network"))
	s.must(s.DeleteList(ctx, "list"))
}

func useUplinks(s *store) {
	ctx := s.t.Context()
	uplink, err := s.Uplink(ctx, s.feed().ID)
	s.must(err)
	uplink.Token = "token"
	s.must(s.SaveUplink(ctx, cloud.UplinkStep{Uplink: uplink}))
	s.must(s.SaveUplink(ctx, cloud.UplinkStep{Uplink: uplink, If: uplink.Token}))
}

func useTrack(s *store) {
	ctx := s.t.Context()
	query := cloud.NewQuery{URL: "https://cloud.example.com/track?query=tide", Max: 10, Now: s.now}
	s.ok(s.AddQuery(ctx, query))
	s.ok(s.AddQuery(ctx, query))
	s.subscribeTo(query.URL, 1)
	s.ok(s.Tracker(ctx))
	tracker, err := s.TakeTracker(ctx)
	s.must(err)
	queries, err := s.Queries(ctx, 0, 10)
	s.must(err)

	entry := cloud.MatchedEntry{ID: 2000 * cloud.EntriesPerEvent, SourceID: s.feed().ID, Packed: []byte("entry")}
	change := cloud.MatchedChange{FeedID: queries[0].FeedID, Entries: []int64{entry.ID}}
	s.ok(s.RecordMatches(ctx, cloud.Matches{
		Run: tracker.Run, Now: s.now, Entries: []cloud.MatchedEntry{entry}, Changes: []cloud.MatchedChange{change},
	}))
	s.ok(s.MatchedIDs(ctx, change.FeedID, 1))
	s.ok(s.MatchedEntry(ctx, entry.ID, false))
}

func useHosting(s *store) {
	ctx := s.t.Context()
	s.ok(s.upload(s.feed(), 0))
	hosted, err := s.Hosted(ctx, "a")
	s.must(err)
	s.ok(s.HostedBytes(ctx, hosted))
	s.ok(s.HostedFeeds(ctx, "", 10))
	s.ok(s.DeleteHosted(ctx, "a"))

	s.ok(s.AddHub(ctx, cloud.Hub{Name: "ann", Host: "hub.example.com"}))
	s.ok(s.Hubs(ctx))
	s.ok(s.Hub(ctx, "hub.example.com"))
	s.ok(s.RemoveHub(ctx, "ann"))
}

func useAccounts(s *store) {
	ctx := s.t.Context()
	const ann, bob = "xmpp://ann@chat.example.com", "xmpp://bob@chat.example.com"
	grant := cloud.Grant{Now: s.now, Expires: s.now.Add(time.Hour)}
	for _, name := range []string{ann, bob} {
		// Each is owed a notification, because the feed is past version 0.
		sub := cloud.Subscription{Topic: feedURL, Callback: name, Protocol: cloud.XMPP, Procedure: name}
		grant.Leases = append(grant.Leases, cloud.Lease{Subscription: sub, FeedURL: feedURL})
	}
	s.ok(s.Subscribe(ctx, grant))
	s.ok(s.CountOfAccount(ctx, ann))
	s.ok(s.SubscriptionsOfAccount(ctx, ann, 0, cloud.SubscriptionID{}, 10))
	s.must(s.MakeAccountsDue(ctx, s.now.Add(-time.Minute)))
	s.ok(s.DropAccount(ctx, cloud.Account{Name: ann, Callback: ann}))
}

func useAdmin(s *store) {
	ctx := s.t.Context()
	s.must(s.PutBlock(ctx, cloud.Block{Target: "spam.test"}))
	s.ok(s.Blocks(ctx))
	s.must(s.DropBlock(ctx, "spam.test"))

	var hash cloud.Hash
	s.ok(s.AddToken(ctx, cloud.Token{Name: "ops"}, hash))
	s.ok(s.Tokens(ctx))
	s.ok(s.Token(ctx, hash))
	s.must(s.AddSignIn(ctx, hash, hash, s.now, s.now))
	s.ok(s.SignedIn(ctx, hash, s.now))
	s.must(s.DropSignIn(ctx, hash))
	s.ok(s.RevokeToken(ctx, "ops"))

	s.ok(s.ScanFeeds(ctx, cloud.FeedFilter{}, 0, 10))
	s.ok(s.ScanSubscriptions(ctx, cloud.SubscriptionFilter{}, cloud.SubscriptionID{}, 10))
	s.must(s.Probe(ctx))
}

func useReports(s *store) {
	ctx := s.t.Context()
	id := s.feed().ID
	s.ok(s.FeedReport(ctx, id, s.now))
	s.ok(s.History(ctx, id, 10))
	s.ok(s.LastCheck(ctx, id))
	s.ok(s.Activity(ctx, 0, false, 10))
	s.ok(s.SubscriptionState(ctx, id, 1))
	s.ok(s.Attempts(ctx, 1))
	s.ok(s.Totals(ctx))
	s.ok(s.TopNetworks(ctx, 10))
	s.must(s.WalkFeeds(ctx, s.now, func(cloud.FeedSummary) {}, func(cloud.Protocol, string) {}))
	s.ok(s.DescribeFeeds(ctx, []cloud.FeedSummary{{ID: id}}))

	grain := cloud.Grain{Period: time.Minute, Life: time.Hour}
	s.must(s.AddCounts(ctx, []cloud.Grain{grain}, s.now, map[string]int64{"pings": 1}))
	s.must(s.SumCounts(ctx, grain, s.now, time.Minute, func(int, string, int64) {}))

	s.must(s.PutInbox(ctx, cloud.Inbox{ID: "inbox", Expires: s.now}, "network"))
	s.ok(s.Inboxes(ctx, "network"))
	s.ok(s.Inbox(ctx, "inbox"))
	s.ok(s.CloseInboxes(ctx, s.now))
}

// useSweep sweeps so much later that every kind of row is past its retention.
func useSweep(s *store) {
	ctx := s.t.Context()
	later := s.now.AddDate(1, 0, 0)
	s.must(s.PutTask(ctx, cloud.Task{Kind: cloud.TaskPoll, Key: "misdated", Due: later.AddDate(1, 0, 0)}))
	s.ok(s.Sweep(ctx, cloud.Retention{
		Now: later, Subscriptions: later, History: later, Contents: later, Firehose: later, Entries: later, Lists: later,
		Accounts: cloud.AccountRenewal{Before: later, Expires: later.Add(time.Hour)}, MaxBytes: 1,
	}))
}
