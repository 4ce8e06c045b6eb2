package xmpp_test

import (
	"fmt"
	"html"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/subscribe"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/pgtest"
	"rsscloud/internal/server"
	"rsscloud/sqlite"
)

func TestSubscriberGetsEntriesUntilItUnsubscribes(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t)
	node := strings.Replace(feed.URL, "http", "HTTP", 1) + "?a=1&b=2"
	const odd = "zoë%41@bücher.example/desk/#1 ?"
	m.subscribe(ann, node)
	m.subscribe(ann, node)
	m.subscribe(odd, node)
	c.Advance(400 * 24 * time.Hour)
	c.Sweep()
	const title = `1 < 2 & "quotes" ]]>`
	const content = `</content></entry></item></stream:stream><b>bold</b>`
	feed.OnFetch(ct.Answer(200, ct.RSS("<item><guid>1</guid><title>"+html.EscapeString(title)+"</title><description>"+
		html.EscapeString(content)+"</description></item>")))
	c.Announce(node)
	equal(t, "titles", m.titles(), []string{title, title})
	to := map[string]string{}
	for _, s := range m.received() {
		to[s.To] = s.Event.Node
		equal(t, "content", s.Event.Items[0].Entry.Content, content)
	}
	equal(t, "recipients and nodes", to, map[string]string{ann: node, odd: node})

	listed := m.pubsub("get", "Zoë%41@xn--bcher-kva.EXAMPLE/phone", "<subscriptions/>").Subscriptions
	if len(listed) != 1 || listed[0].JID != odd || listed[0].Node != node {
		t.Errorf("subscriptions: %v", listed)
	}
	equal(t, "unsubscribe", m.pubsub("set", ann+"/desk", action("unsubscribe", node, ann)).Type, "result")
	feed.OnFetch(ct.Answer(200, ct.RSS(ct.Item("2", "more"))))
	c.Announce(node)
	equal(t, "messages", len(m.received()), 3)
	equal(t, "counted", c.Server.Cloud.Counters.Counts().Delivered[cloud.XMPP], 3)
}

func TestRequestsGetTheirStanzaErrors(t *testing.T) {
	t.Parallel()
	_, m, feed := start(t)
	for _, tc := range []struct{ kind, action, want string }{
		{"set", action("subscribe", feed.URL, "bob@chat.example"), "<bad-request <invalid-jid"},
		{"set", action("subscribe", feed.URL, "chat.example"), "<bad-request <invalid-jid"},
		{"set", action("subscribe", feed.URL, ""), "<bad-request <invalid-jid"},
		{"set", action("subscribe", "", ann), "<bad-request <nodeid-required"},
		{"set", action("subscribe", "princely_musings", ann), "<item-not-found http://"},
		{"set", action("subscribe", feed.URL+".gone", ann), "<item-not-found 404"},
		{"get", action("subscribe", feed.URL, ann), "<bad-request"},
		{"set", action("subscribe", strings.Repeat("x", 40_000), ann), "<policy-violation"},
		{"set", action("unsubscribe", feed.URL, ann), "<unexpected-request <not-subscribed"},
		{"set", action("unsubscribe", feed.URL, "bob@chat.example"), "<forbidden"},
		{"set", action("publish", feed.URL, ""), `<feature-not-implemented feature="publish"`},
		{"get", action("items", feed.URL, ""), "<item-not-found"},
		{"get", `<items node='` + feed.URL + `' max_items='many'/>`, "<bad-request max_items"},
		{"get", action("items", feed.URL, "") + `<set xmlns='http://jabber.org/protocol/rsm'><before>a</before></set>`, "<feature-not-implemented after"},
		{"get", `<subscriptions/><set xmlns='http://jabber.org/protocol/rsm'><index>20</index></set>`, "<feature-not-implemented after"},
		{"set", "", "<bad-request"},
	} {
		answer := m.pubsub(tc.kind, ann+"/desk", tc.action)
		equal(t, tc.want, answer.Type+" to "+answer.To, "error to "+ann+"/desk")
		ct.Contains(t, answer.Markup, strings.Fields(tc.want)...)
	}
	get := `type='get' from='` + ann + `'`
	ct.Contains(t, m.iq(get, `<query xmlns='jabber:iq:version'/>`).Markup, "<service-unavailable")
	ct.Contains(t, m.iq(get, `<query xmlns='http://jabber.org/protocol/disco#info'/>`).Markup, `category="pubsub"`, `pubsub#subscribe"`)
	ct.Contains(t, m.iq(get, `<query xmlns='http://jabber.org/protocol/disco#info' node='`+feed.URL+`'/>`).Markup, `type="leaf"`)

	// The server vouches for from, and not for an attribute of that name in another namespace.
	ct.Contains(t, m.iq(`type='set' from='bob@chat.example' xmlns:x='urn:x' x:from='`+ann+`'`,
		`<pubsub xmlns='http://jabber.org/protocol/pubsub'>`+action("subscribe", feed.URL, ann)+`</pubsub>`).Markup, "<invalid-jid")
	equal(t, "subscriptions", m.subscriptions(ann), 0)
}

func TestListsAndEntriesStayWithinTheStanzaLimit(t *testing.T) {
	t.Parallel()
	const limit = 10_000
	c, m, feed := start(t, func(cfg *server.Config) { cfg.XMPP.MaxStanza = limit })
	var items, want []string
	for i := range 30 {
		want = append(want, fmt.Sprint("post ", i))
		items = append(items, fmt.Sprintf("<item><guid>%d</guid><title>post %[1]d</title><description>%s</description></item>",
			i, html.EscapeString(strings.Repeat(`<p>"é"</p>`, 4*i*i))))
	}
	url := feed.Serve("/big.xml", "text/xml", ct.RSS())
	m.subscribe(ann, url)
	feed.Serve("/big.xml", "text/xml", ct.RSS(items...))
	c.Announce(url)
	titles := m.titles()
	equal(t, "messages", len(titles), 30)
	equal(t, "the first message", titles[0], "post 29")
	equal(t, "the last message", titles[29], "post 0")

	eachPage := func(action string, each func(stanza)) {
		page := m.pubsub("get", ann, action)
		for {
			each(page)
			if page.Last == "" {
				return
			}
			page = m.pubsub("get", ann, action+`<set xmlns='http://jabber.org/protocol/rsm'><after>`+page.Last+`</after></set>`)
		}
	}
	var got []string
	eachPage(action("items", url, ""), func(page stanza) {
		for _, it := range page.Items {
			got = append(got, it.Entry.Title)
		}
	})
	equal(t, "items", got, want)
	newest := m.pubsub("get", ann, `<items max_items='2' node='`+url+`'/>`).Items
	equal(t, "max_items", len(newest), 2)
	equal(t, "by id", m.pubsub("get", ann, `<items node='`+url+`'><item id='`+newest[1].ID+`'/></items>`).Items, newest[1:])

	for i := range 9 {
		m.subscribe(ann, fmt.Sprint(feed.URL, "?", i, strings.Repeat("x", 3000)))
	}
	nodes := map[string]int{}
	eachPage("<subscriptions/>", func(page stanza) {
		for _, s := range page.Subscriptions {
			nodes[s.Node]++
		}
	})
	equal(t, "subscriptions", len(nodes), 10)
	m.locked(func() {
		if m.largest > limit {
			t.Errorf("a stanza had %d bytes", m.largest)
		}
	})
}

func TestUnconfirmedNotificationIsSentAgainAfterReconnecting(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t)
	m.subscribe(ann, feed.URL)
	m.locked(func() { m.ignorePings = true })
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	m.eventually("the message", func() bool { return len(m.messages) == 1 })
	m.hangUp("system-shutdown")
	c.Drain()
	equal(t, "cause", c.Last(feed.URL, cloud.RecordNotification).Cause, cloud.CauseBroken)
	m.locked(func() {
		m.ignorePings = false
		m.refusal = ""
	})
	// The clock is frozen, so only the new connection can cause the retry.
	m.eventually("the message again", func() bool { return len(m.messages) == 2 })
	equal(t, "titles", m.titles(), []string{"news", "news"})
}

func TestNodeWithoutTheConnectionLeavesNotificationsDue(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t)
	reader := ct.NewReader(t, ct.REST)
	c.Subscribe(reader, feed.URL)
	m.subscribe(ann, feed.URL)
	m.hangUp("conflict")
	m.eventually("more tries", func() bool { return m.dials > 3 })
	c.Publish(feed, "one")
	c.Advance(time.Hour)
	c.Publish(feed, "two")
	reader.Want(2)
	// On PostgreSQL the cloud assumes that another node has the connection, and makes no attempt.
	if !pgtest.Given() {
		equal(t, "attempts", c.Server.Cloud.Counters.Counts().Failures[cloud.CauseOffline], 1)
	}
	equal(t, "lines in the log", c.Log.Count("level=INFO", "stands by"), 1)

	c.Config.XMPP.Server, c.Config.XMPP.Domain = "", ""
	c.Restart()
	c.Publish(feed, "three")

	m.locked(func() { m.refusal = "" })
	m.option(&c.Config)
	c.Restart()
	awaitOnline(t, c, true)
	c.Drain()
	equal(t, "titles", m.titles(), []string{"one", "two", "three"})
}

func TestConnectedNodeSendsWhatAnotherFound(t *testing.T) {
	t.Parallel()
	m := newMock(t)
	feed := ct.NewFeed(t)
	data := ct.On(pgtest.NewData(t))
	connected := ct.Start(t, m.option, data)
	awaitOnline(t, connected, true)
	m.locked(func() { m.refusal = "conflict" })
	standby := ct.Start(t, m.option, data)
	m.subscribe(ann, feed.URL)
	ct.Eventually(t, "the refusal", func() bool { return standby.Log.Count("stands by") > 0 })
	standby.Publish(feed, "one")
	m.eventually("the message", func() bool { return len(m.messages) == 1 })
	connected.Drain()
	fanOut := connected.Last(feed.URL, cloud.RecordFanOut)
	notifications := connected.History(feed.URL, cloud.RecordNotification)
	equal(t, "failed in the fan-out", fanOut.Failed, 0)
	equal(t, "notification records", len(notifications), 1)
	equal(t, "notified in the first record", notifications[0].Told, 1)
	equal(t, "failures", standby.Server.Cloud.Counters.Counts().Failures[cloud.CauseOffline], 0)

	connected.Stop()
	standby.Publish(feed, "two")
	m.locked(func() { m.refusal = "" })
	m.eventually("the other node to take over", func() bool { return len(m.messages) == 2 })
	equal(t, "titles", m.titles(), []string{"one", "two"})
}

func TestBounceThatSaysGoneEndsTheAccountsSubscriptions(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t)
	other := ct.NewFeed(t)
	for _, jid := range []string{ann, "bob@chat.example/desk", "bob@chat.example/phone"} {
		m.subscribe(jid, other.URL)
	}
	m.subscribe(ann, feed.URL)
	m.locked(func() { m.bounce = "gone" })
	c.Publish(feed, "news")
	equal(t, "Ann's", m.subscriptions(ann), 0)
	m.send(bounce("bob@chat.example/desk", "long-ago", "item-not-found"))
	equal(t, "Bob's, after a late bounce from one device", m.subscriptions("bob@chat.example"), 1)
}

func TestOtherBouncesAreRetriedAndNameNobody(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true })
	m.subscribe(ann, feed.URL)
	m.locked(func() { m.bounce = "service-unavailable" })
	c.Publish(feed, "news")
	ct.Contains(t, c.Get("/feed", "url", feed.URL).Body, "XMPP PubSub", "service-unavailable")
	for _, path := range []string{"/", "/feed", "/api/feed", "/stats", "/api/stats", "/api/activity"} {
		ct.Lacks(t, c.Get(path, "url", feed.URL).Body, "chat.example")
	}
	ct.Lacks(t, c.Log.String(), "ann@", "s3cret")
	m.locked(func() { m.bounce = "" })
	c.Advance(time.Minute)
	equal(t, "titles", m.titles(), []string{"news"})
}

func TestAMonthOfBouncesEndsASubscription(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t)
	m.subscribe(ann, feed.URL)
	m.locked(func() { m.bounce = "service-unavailable" })
	c.Publish(feed, "news")
	for range 30 * 24 {
		c.Advance(time.Hour)
	}
	equal(t, "subscriptions after 30 days", m.subscriptions(ann), 1)
	for range 5 * 24 {
		c.Advance(time.Hour)
	}
	equal(t, "subscriptions after 35", m.subscriptions(ann), 0)
}

func TestSubscriptionAndItsContentAreKeptOnlyWhileTheyAreOfUse(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t)
	left := ct.NewFeed(t)
	db := c.SQL()
	m.subscribe(ann, feed.URL)
	m.subscribe(ann, left.URL)
	m.pubsub("set", ann, action("unsubscribe", left.URL, ann))
	advanceDays := func(days int) {
		for range days / 10 {
			c.Advance(10 * 24 * time.Hour)
			c.Sweep()
		}
	}
	count := func(query string, params ...any) (n int) {
		t.Helper()
		if err := db.QueryRow(`SELECT count(*) FROM `+query, params...).Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
	const stored = `contents JOIN feeds ON feeds.id = feed_id WHERE url = $1`
	for range 14 { // The pings keep the feed itself from being removed.
		c.Advance(5 * 24 * time.Hour)
		c.Publish(left, c.Now().String())
		c.Sweep()
	}
	equal(t, "stored of the feed that it left", count(stored, left.URL), 0)
	advanceDays(200)
	c.Publish(feed, "news")
	equal(t, "titles", m.titles(), []string{"news"})
	equal(t, "stored of the feed that it follows", count(stored, feed.URL), 2)

	c.Config.XMPP.Server, c.Config.XMPP.Domain = "", ""
	c.Restart()
	c.Publish(feed, "owed")
	advanceDays(20)
	equal(t, "subscriptions 20 days after XMPP was turned off", count("subscriptions"), 1)
	advanceDays(50)
	equal(t, "subscriptions after 70", count("subscriptions"), 0)
}

func TestAccountAtItsLimitMayOnlyRepeatASubscription(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t, ct.On(ct.NewFile(t)))
	m.subscribe(ann, feed.URL)
	db, err := sqlite.OpenShared(t.Context(), c.Config.Data)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	g := cloud.Grant{Now: c.Now(), Expires: c.Now().Add(time.Hour)}
	for i := range subscribe.MaxAccountSubscriptions - 1 {
		g.Leases = append(g.Leases, cloud.Lease{FeedURL: feed.URL, Subscription: cloud.Subscription{
			Topic:     feed.URL,
			Callback:  fmt.Sprint("xmpp://", ann, "/", i),
			Protocol:  cloud.XMPP,
			Procedure: "xmpp://" + ann,
		}})
	}
	if _, err := db.Subscribe(t.Context(), g); err != nil {
		t.Fatal(err)
	}
	m.subscribe(ann, feed.URL)
	ct.Contains(t, m.pubsub("set", ann, action("subscribe", feed.URL, ann+"/new")).Markup, "<policy-violation", "<too-many-subscriptions")
	m.send(bounce(ann, "long-ago", "gone"))
	equal(t, "subscriptions once it is gone", m.subscriptions(ann), 0)
}

func TestBlockedDomainIsRefusedAndSentNothing(t *testing.T) {
	t.Parallel()
	c, m, feed := start(t)
	m.subscribe(ann, feed.URL)
	if _, err := c.Server.Cloud.Blocks.Block(t.Context(), cloud.Operator{}, "chat.example", ""); err != nil {
		t.Fatal(err)
	}
	const eve = "eve@sub.chat.example"
	ct.Contains(t, m.pubsub("set", eve, action("subscribe", feed.URL, eve)).Markup, "<forbidden", "blocked")
	c.Publish(feed, "news")
	equal(t, "messages", len(m.received()), 0)
	equal(t, "cause", c.Last(feed.URL, cloud.RecordNotification).Cause, cloud.CauseBlocked)
}

func TestAccountsAndDomainsHaveLimits(t *testing.T) {
	t.Parallel()
	_, m, feed := start(t, func(cfg *server.Config) { cfg.Cloud.MaxFeedsPerCaller = 1 })
	const bob, eve = "bob@chat.example", "eve@other.example"
	m.subscribe(ann, feed.URL)
	m.subscribe(bob, feed.URL)
	ct.Contains(t, m.pubsub("set", bob, action("subscribe", feed.URL+"?2", bob)).Markup, "<policy-violation", "this domain")
	m.subscribe(eve, feed.URL+"?2")

	const ping = `<ping xmlns='urn:xmpp:ping'/>`
	for _, jid := range []string{ann, bob} {
		m.send(strings.Repeat(`<iq type='get' id='x' to='`+domain+`' from='`+jid+`'>`+ping+`</iq>`, 1000))
		ct.Contains(t, m.iq(`type='get' from='`+jid+`/desk'`, ping).Markup, "<policy-violation", "this account")
	}
	ct.Contains(t, m.iq(`type='get' from='cat@chat.example'`, ping).Markup, "<policy-violation", "this domain")
	equal(t, "another domain's", m.subscriptions(eve), 1)
}

func TestWrongSecretIsExplainedOnceAndNotLogged(t *testing.T) {
	t.Parallel()
	m := newMock(t)
	c := ct.Start(t, m.option, func(cfg *server.Config) { cfg.XMPP.Secret = "mistyped" })
	m.eventually("more tries", func() bool { return m.dials > 2 })
	equal(t, "lines", c.Log.Count("level=ERROR", "--xmpp-secret"), 1)
	ct.Lacks(t, c.Log.String(), "mistyped")
}

func TestSilentConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	m := newMock(t)
	m.locked(func() { m.ignorePings = true })
	ct.Start(t, m.option, func(cfg *server.Config) { cfg.XMPP.Timeout = 100 * time.Millisecond })
	m.eventually("another connection", func() bool { return m.dials > 1 })
}
