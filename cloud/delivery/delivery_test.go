package delivery_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

func TestRetriesDoubleUpToAnHour(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
	c.Publish(feed, "news")
	for i := range 15 {
		last := c.Last(feed.URL, cloud.RecordNotification)
		pause := last.Next.Sub(last.Time)
		most := min(time.Second<<i, time.Hour)
		if pause < most/2 || pause > most+time.Millisecond {
			t.Fatalf("the pause after failure %d is %s, want a little under %s", i+1, pause, most)
		}
		c.Advance(pause - 10*time.Millisecond)
		ct.Equal(t, "attempts before the pause is over", len(r.Attempts()), i+1)
		c.Advance(20 * time.Millisecond)
	}
	r.OnNotify(nil)
	c.Advance(time.Hour)
	c.Advance(time.Hour)
	r.Want(1)
}

func TestRetryNeedsNobodyToMoveTheClock(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	c.Subscribe(r, feed.URL)
	r.OnNotify(func(w http.ResponseWriter, req *ct.Request) bool {
		return len(r.Attempts()) == 1 && ct.Answer(http.StatusBadGateway, "")(w, req)
	})
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	r.Await(1)
}

func TestRetryAfterIsHonouredEvenByANewChange(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		r.OnNotify(ct.Answer(http.StatusTooManyRequests, "", "Retry-After", "600"))
		c.Publish(feed, "one")
		r.OnNotify(nil)
		c.Advance(599 * time.Second)
		c.Publish(feed, "two")
		r.Want(0)
		c.Advance(2 * time.Second)
		r.Want(1)
	})
}

func TestNewChangeHastensADistantRetry(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	r.OnNotify(ct.Answer(http.StatusServiceUnavailable, ""))
	c.Publish(feed, "one")
	for range 12 {
		c.Advance(time.Hour)
	}
	r.OnNotify(nil)
	c.Advance(2 * time.Minute)
	r.Want(0)
	c.Publish(feed, "two")
	ct.Equal(t, "body", r.Want(1).Text, feed.Body())
}

func TestSubscriberThatRecoversGetsOneNotificationWithNoNewPing(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		for i, fail := range []func(){
			func() { r.OnNotify(ct.Answer(http.StatusNotFound, "")) },
			func() { r.OnNotify(ct.Answer(http.StatusServiceUnavailable, "")) },
			r.Down,
		} {
			fail()
			c.Publish(feed, strconv.Itoa(i))
			c.Advance(20 * time.Second)
		}
		ct.Equal(t, "cause", c.Last(feed.URL, cloud.RecordNotification).Cause, cloud.CauseUnreachable)
		c.Restart()
		r.OnNotify(nil)
		r.Up()
		c.Advance(time.Minute)
		c.Advance(time.Hour)
		got := r.Want(1)
		if p.Fat() {
			ct.Equal(t, "newest entries", ct.Titles(t, got.Text)[:3], []string{"2", "1", "0"})
		}
		c.Publish(feed, "later")
		r.Want(2)
	})
}

func TestGoneEndsTheSubscription(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		r.OnNotify(ct.Answer(http.StatusGone, ""))
		c.Publish(feed, "one")
		r.OnNotify(nil)
		c.Advance(time.Hour)
		c.Publish(feed, "two")
		c.Advance(10*ct.Day - 2*time.Hour) // PuSH's re-verification is due
		c.Publish(feed, "three")
		ct.Equal(t, "attempts", len(r.Attempts()), 1)
		c.Subscribe(r, feed.URL)
		c.Publish(feed, "four")
		r.Want(1)
	})
}

func TestGoneDoesNotEndASubscriptionRenewedSince(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	gate := ct.NewGate(t)
	r.OnNotify(func(w http.ResponseWriter, req *ct.Request) bool {
		return gate.Hold(w, req) || ct.Answer(http.StatusGone, "")(w, req)
	})
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	gate.Await(1)
	r.OnNotify(nil)
	c.Skip(time.Second)
	c.Register(ct.REST, r, feed.URL).WantOK()
	gate.Open()
	c.Drain()
	c.Advance(time.Minute)
	r.Want(1)
}

func TestReplyIsJudgedByItsProtocol(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		protocol ct.Protocol
		answer   ct.Hook
		retried  int
	}{
		"XML-RPC fault": {ct.XMLRPC, ct.Answer(http.StatusOK, `<methodResponse><fault><value><struct>
			<member><name>faultCode</name><value><int>1</int></value></member>
			<member><name>faultString</name><value>no</value></member></struct></value></fault></methodResponse>`), 1},
		"SOAP fault":         {ct.SOAP, ct.Answer(http.StatusOK, ct.Envelope("<s:Fault><faultcode>s:Server</faultcode><faultstring>no</faultstring></s:Fault>")), 1},
		"FreshRSS cooldown":  {ct.REST, ct.Answer(http.StatusOK, "Ignored (cooldown)\n"), 1},
		"REST 204":           {ct.REST, ct.Answer(http.StatusNoContent, ""), 0},
		"WebSub 202":         {ct.WebSub, ct.Answer(http.StatusAccepted, "Ignored (cooldown)"), 0},
		"WebSub 304":         {ct.WebSub, ct.Answer(http.StatusNotModified, ""), 1},
		"WebSub long answer": {ct.WebSub, ct.Answer(http.StatusOK, strings.Repeat("x", 1<<20)), 0},
		"WebSub cut answer":  {ct.WebSub, ct.Answer(http.StatusOK, "ok", "Content-Length", "100"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, feed, r := ct.StartSubscribed(t, tc.protocol)
			r.OnNotify(tc.answer)
			c.Publish(feed, "news")
			r.OnNotify(nil)
			c.Advance(2 * time.Minute)
			r.Want(tc.retried)
		})
	}
}

func TestOnlyRSSCloudFollowsARedirectAndOnlyOnTheSameHost(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		moved := r.Reader(p, "/moved")
		elsewhere := ct.NewSite(t).Reader(p, "/notify")
		r.OnNotify(ct.Answer(http.StatusFound, "", "Location", c.Name("other.example.com", elsewhere.Site)+"/notify"))
		c.Publish(feed, "news")
		ct.Equal(t, "connections to another host", elsewhere.Connections(), 0)
		r.OnNotify(ct.Answer(http.StatusFound, "", "Location", moved.Path))
		c.Advance(time.Minute)
		if p.Fat() {
			moved.Want(0)
		} else {
			ct.Equal(t, "feed", moved.Want(1).Feed, feed.URL)
		}
	})
}

func TestChangesDuringADeliveryFollowItAsOne(t *testing.T) {
	ct.ForEachProtocol(t, []ct.Protocol{ct.WebSub, ct.PuSH}, func(t *testing.T, p ct.Protocol) {
		c, feed, slow := ct.StartSubscribed(t, p)
		quick := ct.NewReader(t, p)
		gate := ct.NewGate(t)
		c.Subscribe(quick, feed.URL)
		slow.OnNotify(gate.Hold)
		for i := range 4 {
			feed.Post(strconv.Itoa(i))
			c.Ping(ct.REST, feed.URL).WantOK()
			quick.Await(i + 1)
		}
		gate.Await(1)
		ct.Equal(t, "notifications open at once", gate.Arrived(), 1)
		gate.Open()
		c.Drain()
		ct.Equal(t, "newest entries of the second", ct.Titles(t, slow.Want(2).Text)[:3], []string{"3", "2", "1"})
	})
}

func TestRacingChangesNeverArriveOutOfOrder(t *testing.T) {
	t.Parallel()
	const last = 40
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	whole, diffs := ct.SubscribeMany(t, c, ct.WebSub, 5, feed.URL), ct.SubscribeMany(t, c, ct.PuSH, 5, feed.URL)
	for _, r := range slices.Concat(whole, diffs) {
		r.OnNotify(func(w http.ResponseWriter, req *ct.Request) bool {
			return len(r.Attempts())%4 == 2 && ct.Answer(http.StatusInternalServerError, "")(w, req)
		})
	}
	var want []string
	for i := 1; i <= last; i++ {
		want = append(want, fmt.Sprintf("%02d", i))
		feed.Post(want[i-1])
		c.Ping(ct.REST, feed.URL).WantOK()
		c.Skip(300 * time.Millisecond)
	}
	c.Drain()
	c.Advance(time.Minute)
	c.Advance(time.Minute)
	for _, r := range whole {
		newest := ""
		for _, n := range r.Told() {
			got := ct.Titles(t, n.Text)[0]
			if got <= newest {
				t.Errorf("version %s came after %s", got, newest)
			}
			newest = got
		}
		ct.Equal(t, "the last version", newest, want[last-1])
	}
	for _, r := range diffs {
		var got []string
		for _, n := range r.Told() {
			titles := ct.Titles(t, n.Text)
			slices.Reverse(titles)
			got = append(got, titles...)
		}
		ct.Equal(t, "entries", got, want)
	}
}

func TestSlowSubscribersHoldUpNobodyAndTimeOut(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, ct.Timeout(4*time.Second))
	feed := ct.NewFeed(t)
	readers := ct.SubscribeMany(t, c, ct.REST, 20, feed.URL)
	gate := ct.NewGate(t)
	readers[0].OnNotify(gate.Hold)
	readers[1].OnNotify(func(w http.ResponseWriter, r *ct.Request) bool {
		conn, _, err := http.NewResponseController(w).Hijack()
		for i := 0; err == nil; i++ {
			_, err = conn.Write([]byte{"HTTP/1.1 200 OK\r\nX: x"[min(i, 20)]})
			time.Sleep(100 * time.Millisecond) // the slowness under test
		}
		return conn.Close() == nil
	})

	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	for _, r := range readers[2:] {
		r.Await(1)
	}
	timedOut := func() (n int) {
		for _, r := range c.History(feed.URL, cloud.RecordNotification) {
			if r.Cause == cloud.CauseTimeout {
				n += r.Failed
			}
		}
		return n
	}
	ct.Equal(t, "timeouts by the time that the others were told", timedOut(), 0)
	c.Drain()
	ct.Equal(t, "timeouts", timedOut(), 2)
}

func TestLargeFanOutTellsEachOnceDespiteStragglersAndFailures(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	gate := ct.NewGate(t)
	quick := slices.Concat(ct.SubscribeMany(t, c, ct.REST, 350, feed.URL), ct.SubscribeMany(t, c, ct.PuSH, 200, feed.URL))
	slow, failing := ct.SubscribeMany(t, c, ct.XMLRPC, 30, feed.URL), ct.SubscribeMany(t, c, ct.WebSub, 30, feed.URL)
	for i := range slow {
		slow[i].OnNotify(gate.Hold)
		failing[i].OnNotify(ct.Answer(http.StatusBadGateway, ""))
	}
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	for _, r := range quick {
		r.Await(1)
	}
	ct.Eventually(t, "the fan-out to end without its stragglers", func() bool { return len(c.History(feed.URL, cloud.RecordFanOut)) == 1 })
	gate.Open()
	c.Drain()
	for _, r := range failing {
		r.OnNotify(nil)
	}
	c.Advance(time.Hour)
	all := slices.Concat(quick, slow, failing)
	for _, r := range all {
		r.Want(1)
	}
	ct.Equal(t, "deliveries in the history", ct.Told(c, feed.URL), len(all))
}

func TestFanOutCutShortByAStopIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	gate := ct.NewGate(t)
	readers := ct.SubscribeMany(t, c, ct.PuSH, 300, feed.URL)
	for _, r := range readers {
		r.OnNotify(gate.Hold)
	}
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	gate.Await(1)
	c.Interrupt()
	readers[0].Down()
	gate.Open()
	readers[0].Up()
	feed.Down()
	c.Resume()
	c.Drain()
	for _, r := range readers {
		ct.Equal(t, "entries", ct.Titles(t, r.Want(1).Text), []string{"news"})
	}
}

func TestCleanStopFinishesWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	gate := ct.NewGate(t)
	r.OnNotify(gate.Hold)
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	gate.Await(1)
	time.AfterFunc(100*time.Millisecond, gate.Open) // a slow answer
	c.Restart()
	c.Advance(time.Hour)
	ct.Equal(t, "attempts", len(r.Attempts()), 1)
	r.Want(1)
}
