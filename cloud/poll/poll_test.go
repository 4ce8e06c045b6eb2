package poll_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
	"rsscloud/cloud/poll"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
	"rsscloud/transports/client"
)

const (
	pollEvery = 5 * time.Minute
	aDay      = 24 * time.Hour
)

func polling(cfg *server.Config) {
	ct.Poll(pollEvery)(cfg)
	cfg.Cloud.Lease = 100 * aDay
	cfg.MetricsListen = "127.0.0.1:0"
}

// A polledFeed has one reader, at a cloud that polls.
type polledFeed struct {
	*ct.Feed
	t      *testing.T
	c      *ct.Cloud
	reader *ct.Reader

	mu   sync.Mutex
	last http.Header // of the last fetch
}

func newPolledFeed(t *testing.T, options ...func(*server.Config)) *polledFeed {
	t.Helper()
	f := &polledFeed{Feed: ct.NewFeed(t), t: t, c: ct.StartFrozen(t, append([]func(*server.Config){polling}, options...)...), reader: ct.NewReader(t, ct.REST)}
	f.c.Subscribe(f.reader, f.URL)
	return f
}

// A shownWatch is the watch in /api/feed.
type shownWatch struct {
	By, Hub             string
	Period              int
	NextPoll            time.Time
	LastPoll, LastFetch ct.Record
}

func watchOf(t *testing.T, c *ct.Cloud, url string) shownWatch {
	t.Helper()
	var page struct{ Watch shownWatch }
	ct.Must(t, json.Unmarshal([]byte(c.Get("/api/feed", "url", url).WantOK().Body), &page))
	return page.Watch
}

func (f *polledFeed) watch() shownWatch { return watchOf(f.t, f.c, f.URL) }
func (f *polledFeed) page() string      { return f.c.Get("/feed", "url", f.URL).WantOK().Body }

// poll moves the clock to the next poll, and returns by how much. The feed must be fetched then, and not before.
func (f *polledFeed) poll() time.Duration {
	f.t.Helper()
	before := f.Fetches()
	wait := f.watch().NextPoll.Sub(f.c.Now())
	f.c.Advance(wait - time.Second)
	ct.Equal(f.t, "fetches before the poll is due", f.Fetches(), before)
	f.c.Advance(2 * time.Second)
	ct.Equal(f.t, "fetches once it is due", f.Fetches(), before+1)
	return wait
}

// wantPause polls, and wants that to have taken a pause with its jitter.
func (f *polledFeed) wantPause(want time.Duration) {
	f.t.Helper()
	if got := f.poll(); got < want-2*time.Second || got > want+want/16+2*time.Second {
		f.t.Errorf("the poll came after %s, want %s", got, want)
	}
}

// validate has the origin send the headers that validators returns, and answer 304 to a request that repeats them.
func (f *polledFeed) validate(validators func() (etag, modified string)) {
	f.OnFetch(func(w http.ResponseWriter, r *ct.Request) bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.last = r.Header
		etag, modified := validators()
		ct.Header("Date", f.c.Now().UTC().Format(http.TimeFormat), "ETag", etag, "Last-Modified", modified)(w, r)
		current := r.Header.Get("If-None-Match") == etag && r.Header.Get("If-Modified-Since") == modified
		if current {
			w.WriteHeader(http.StatusNotModified)
		}
		return current
	})
}

func (f *polledFeed) honestETag() (etag, modified string) {
	return fmt.Sprintf(`"%x"`, xxh3.HashString(f.Body())), ""
}

func (f *polledFeed) asked(header string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.last.Get(header)
}

func TestAFeedThatNeverPingsReachesEveryKindOfReader(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	normalised := ct.NewReader(t, ct.WebSub)
	f.c.Hub("subscribe", normalised, f.URL, "format", "json").WantOK()
	f.c.Drain()
	var events struct {
		Events []struct{ URL string }
		Next   string
	}
	ct.Must(t, json.Unmarshal([]byte(f.c.Get("/poll", "url", f.URL, "timeout", "0").WantOK().Body), &events))

	f.Post("nobody was pinged")
	f.poll()
	ct.Equal(t, "the feed in the notification", f.reader.Want(1).Feed, f.URL)
	var delivered struct{ Items []struct{ Title string } }
	ct.Must(t, json.Unmarshal([]byte(normalised.Want(1).Text), &delivered))
	ct.Equal(t, "the items", delivered.Items, []struct{ Title string }{{"nobody was pinged"}})
	ct.Must(t, json.Unmarshal([]byte(f.c.Get("/poll", "url", f.URL, "since", events.Next).WantOK().Body), &events))
	ct.Equal(t, "the events", events.Events, []struct{ URL string }{{f.URL}})
	ct.Contains(t, f.page(), "Polled every 5 minutes", "Polled: the feed had changed")
}

func TestOnlyWantedFeedsArePolled(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, polling)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.WebSub)
	streamed := site.Feed("/streamed")
	pinged := site.Feed("/pinged")
	left := site.Feed("/left")
	c.Get("/poll", "url", streamed.URL, "timeout", "0").WantOK()
	c.Announce(pinged.URL)
	c.Subscribe(r, left.URL)
	c.Hub("unsubscribe", r, left.URL).WantOK()
	c.Drain()
	c.Advance(2 * pollEvery)
	ct.Equal(t, "the fetches", []int{streamed.Fetches(), pinged.Fetches(), left.Fetches()}, []int{2, 1, 1})
	ct.Contains(t, c.Get("/feed", "url", left.URL).Body, "It is not polled")
	c.Subscribe(r, left.URL)
	c.Advance(2 * pollEvery)
	ct.Equal(t, "fetches once it is wanted again", left.Fetches(), 2)
}

func TestPollingThatWasOffStartsWithTheNextRun(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t, ct.Poll(0))
	f.Post("news")
	f.c.Advance(time.Hour)
	ct.Equal(t, "the fetches", f.Fetches(), 1)
	f.c.Config.Cloud.Poll = pollEvery
	f.c.Restart()
	f.c.Drain()
	f.c.Advance(pollEvery + 2*time.Second)
	f.reader.Want(1)
}

func TestUnchangedPollsAreConditionalAndLeaveNoHistory(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.validate(f.honestETag)
	f.c.Subscribe(ct.NewReader(t, ct.SOAP), f.URL)
	f.poll()
	f.c.Restart()
	f.poll()
	f.poll()
	ct.Equal(t, "the User-Agent", f.asked("User-Agent"), "rsscloud (+"+f.c.URL+"/; 2 subscribers)")
	ct.Equal(t, "polls answered 304", ct.Scrape(t, f.c)[`rsscloud_polls_total{outcome="not-modified"}`], 2)
	ct.Equal(t, "polls in the history", len(f.c.History(f.URL, cloud.RecordPoll)), 0)
	w := f.watch()
	ct.Equal(t, "the last poll is recent", f.c.Now().Sub(w.LastPoll.Time) < time.Second, true)
	ct.Equal(t, "the last fetch", w.LastFetch, w.LastPoll)
	ct.Contains(t, f.page(), "Last polled", "nothing new (HTTP 304)")

	f.Post("news")
	f.poll()
	f.reader.Want(1)
	f.c.Announce(f.URL)
	ct.Equal(t, "the condition after a ping", f.asked("If-None-Match"), "")
}

func TestPollSeesASecondChangeInTheSameSecond(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	// As WordPress does, it makes the ETag from the date.
	date := sync.OnceValue(func() string { return f.c.Now().UTC().Format(http.TimeFormat) })
	f.validate(func() (string, string) { return fmt.Sprintf(`"%x"`, xxh3.HashString(date())), date() })
	f.Post("one")
	f.poll()
	f.Post("two")
	f.poll()
	f.reader.Want(2)
	f.poll()
	ct.Equal(t, "the status once that second is over", f.watch().LastPoll.Status, http.StatusNotModified)
}

func TestValidatorsThatNeverChangeAreFoundOutAndThenIgnored(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.validate(func() (string, string) { return `"stuck"`, "Thu, 01 Jan 2015 00:00:00 GMT" })
	f.poll()
	f.Post("one")
	f.poll()
	f.reader.Want(0)
	f.c.Advance(aDay)
	f.reader.Want(1)
	for n := 2; n <= 3; n++ {
		f.poll()
		f.Post(fmt.Sprint(n))
		f.poll()
		f.reader.Want(n)
	}
}

func TestPollsSlowToSixHoursAndAChangeBringsThemBack(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.poll()
	f.wantPause(pollEvery)
	f.c.Advance(aDay - 12*time.Minute)
	if pause := f.poll(); pause < 115*time.Minute || pause > 130*time.Minute {
		t.Errorf("after a quiet day the pause is %s, want about two hours", pause)
	}
	f.c.Advance(10 * aDay)
	f.Post("news")
	f.wantPause(6 * time.Hour)
	f.wantPause(pollEvery)
}

func TestPollsWaitAsLongAsTheyAreAsked(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		head string
		hook ct.Hook
		want time.Duration
	}{
		"ttl":         {head: "<ttl> 90 </ttl>", want: 90 * time.Minute},
		"short ttl":   {head: "<ttl>1</ttl>", want: pollEvery},
		"endless ttl": {head: "<ttl>99999999999999999999</ttl>", want: 6 * time.Hour},
		"bad ttl":     {head: "<ttl>-60</ttl>", want: pollEvery},
		"syndication": {head: "<sy:updatePeriod>\n\tdaily\n</sy:updatePeriod><sy:updateFrequency>8</sy:updateFrequency>", want: 3 * time.Hour},
		"WordPress":   {head: "<sy:updatePeriod>\n\thourly\t</sy:updatePeriod><sy:updateFrequency>\n\t1\t</sy:updateFrequency>", want: pollEvery},
		"max-age":     {hook: ct.Header("Cache-Control", "max-age=3600", "Age", "600"), want: 50 * time.Minute},
		"Expires":     {hook: ct.Header("Date", "Thu, 01 Jan 2015 00:00:00 GMT", "Expires", "Thu, 01 Jan 2015 02:00:00 GMT"), want: 2 * time.Hour},
		"429":         {hook: ct.Answer(http.StatusTooManyRequests, "", "Retry-After", "36000"), want: 10 * time.Hour},
		"503":         {hook: ct.Answer(http.StatusServiceUnavailable, "", "Retry-After", "7200"), want: 2 * time.Hour},
		"410":         {hook: ct.Answer(http.StatusGone, ""), want: 7 * aDay},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newPolledFeed(t)
			f.SetHead(tc.head)
			f.OnFetch(tc.hook)
			f.poll()
			f.wantPause(tc.want)
		})
	}
}

func TestAFailingFeedIsPolledLessAndRecordedOnce(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.OnFetch(ct.Answer(http.StatusInternalServerError, ""))
	f.poll()
	for _, minutes := range []int{10, 20, 40, 80, 160, 320, 360} {
		f.wantPause(time.Duration(minutes) * time.Minute)
	}
	ct.Equal(t, "polls in the history", len(f.c.History(f.URL, cloud.RecordPoll)), 1)
	ct.Contains(t, f.page(), "could not read this feed", "It polls again", "as it answered 500")
	f.OnFetch(nil)
	f.poll()
	ct.Lacks(t, f.page(), "could not read this feed")
	f.reader.Want(0)
}

func TestAFeedThatPingsIsCheckedDailyUntilItMissesAChange(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.SetHead(client.LinkTag("hub", f.c.URL+"/websub"))
	f.c.Publish(f.Feed, "announced")
	ct.Contains(t, f.page(), "By its pings", "safety check")
	f.wantPause(aDay)
	f.Post("unannounced")
	f.wantPause(aDay)
	f.reader.Want(2)
	f.wantPause(poll.AnnounceGrace)
	ct.Equal(t, "the watcher", f.watch().By, "polling")
	f.wantPause(pollEvery)
	f.c.Publish(f.Feed, "announced again")
	f.wantPause(aDay)
}

func TestAPollThatBeatsThePingNeitherRepeatsNorDemotes(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	for n := 1; n <= 2; n++ { // as a polled feed, and then as one that pings
		f.Post(fmt.Sprint(n))
		f.poll()
		f.c.From(f.Addr.Addr()).Ping(ct.REST, f.URL)
		f.c.Drain()
		ct.Lacks(t, f.page(), "nobody was told")
		for range 5 {
			f.c.Advance(10 * time.Minute) // the rechecks
		}
		f.reader.Want(n)
		ct.Equal(t, "the watcher", f.watch().By, "pings")
	}
}

func TestAPingDuringAPollGetsItsOwnCheck(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	gate := ct.NewGate(t)
	f.OnFetch(gate.Hold)
	f.c.Skip(2 * pollEvery)
	gate.Await(1)
	f.Post("news")
	f.c.From(f.Addr.Addr()).Ping(ct.REST, f.URL).WantOK()
	gate.Open()
	f.c.Drain()
	f.reader.Want(1)
	ct.Equal(t, "the watcher", f.watch().By, "pings")
}

func TestAStrangersPingDoesNotStopThePolls(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.Post("news")
	f.c.From(ct.OwnAddr(t)).Ping(ct.REST, f.URL).WantOK()
	f.c.Drain()
	f.reader.Want(1)
	f.Post("unannounced")
	f.c.Advance(2 * pollEvery)
	f.reader.Want(2)
}

func TestAPingThatAnnouncesNothingDoesNotStopThePolls(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.Post("news")
	f.poll()
	f.c.Advance(time.Hour)
	f.c.From(f.Addr.Addr()).Ping(ct.REST, f.URL).WantOK()
	f.c.Drain()
	ct.Equal(t, "the watcher", f.watch().By, "polling")
}

func TestAFeedAtAnotherHubIsCheckedDailyUntilItMissesAChange(t *testing.T) {
	t.Parallel()
	far := ct.StartFrozen(t)
	f := &polledFeed{Feed: ct.NewFeed(t), t: t, c: ct.StartFrozen(t, polling), reader: ct.NewReader(t, ct.REST)}
	f.SetHead(client.LinkTag("hub", far.URL+"/websub"))
	f.c.Subscribe(f.reader, f.URL)
	ct.Eventually(t, "the uplink", func() bool { return f.watch().By == "hub" })
	far.Drain()
	f.c.Drain()
	ct.Contains(t, f.page(), "Through another hub", far.URL)
	f.Post("unannounced")
	f.wantPause(aDay)
	f.reader.Want(1)
	f.poll()
	ct.Equal(t, "the watcher", f.watch().By, "polling")
}

func TestTheCloudsOwnFeedsAreNotPolled(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, polling)
	for _, url := range []string{c.URL + cloud.HostedPath + "ann", c.URL + cloud.TrackPath + "?query=tide"} {
		c.Subscribe(ct.NewReader(t, ct.WebSub), url)
	}
	c.Advance(2 * pollEvery)
	w := watchOf(t, c, c.URL+cloud.HostedPath+"ann")
	ct.Equal(t, "the watch", []any{w.By, w.Period}, []any{"hosted", 0})
	for outcome, n := range c.Server.Cloud.Counters.Counts().Polls {
		ct.Equal(t, fmt.Sprint("polls: ", outcome), n, 0)
	}
}

// manyFeeds has a reader subscribe to n feeds of one site.
func manyFeeds(t *testing.T, c *ct.Cloud, n int, hook ct.Hook) (feeds []*ct.Feed, polls func() int) {
	site := ct.NewSite(t)
	urls := make([]string, n)
	for i := range urls {
		feeds = append(feeds, site.Feed(fmt.Sprint("/", i)))
		urls[i] = feeds[i].URL
	}
	c.Subscribe(ct.NewReader(t, ct.REST), urls...)
	for _, f := range feeds {
		f.OnFetch(hook)
	}
	return feeds, func() (polls int) {
		for _, f := range feeds {
			polls += f.Fetches() - 1
		}
		return polls
	}
}

func TestPollsOfOneHostTakeTurns(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, polling)
	feeds, polls := manyFeeds(t, c, 40, nil)
	c.Skip(2 * pollEvery)
	for second := 1; polls() < len(feeds); second++ {
		c.Advance(time.Second)
		if polls() > 10*second || second > 100 {
			t.Fatalf("%d polls after %d seconds", polls(), second)
		}
	}
	ct.Equal(t, "a feed was polled twice", slices.ContainsFunc(feeds, func(f *ct.Feed) bool { return f.Fetches() > 2 }), false)
}

func TestHangingPollsHoldUpNoPingAndNoOtherHost(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	gate := ct.NewGate(t)
	hanging, _ := manyFeeds(t, f.c, 20, gate.Hold)
	neighbour := hanging[0].Feed("/pings")
	r := ct.NewReader(t, ct.REST)
	f.Post("news")
	f.c.Skip(2 * pollEvery)
	gate.Await(4)
	f.reader.Await(1)
	f.c.Client.Subscribe(r, neighbour.URL)
	neighbour.Post("news")
	f.c.Ping(ct.REST, neighbour.URL).WantOK()
	r.Await(1)
	ct.Equal(t, "polls open at the host", gate.Arrived(), 4)
}

func TestTooManyRequestsPausesTheWholeHost(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, polling)
	feeds, polls := manyFeeds(t, c, 30, ct.Answer(http.StatusTooManyRequests, "", "Retry-After", "300"))
	c.Advance(2 * pollEvery)
	refused := polls()
	c.Advance(290 * time.Second)
	ct.Equal(t, "polls during the pause", polls(), refused)
	c.Advance(20 * time.Second)
	if refused == len(feeds) || polls() == refused {
		t.Errorf("%d polls before the pause, and %d after it", refused, polls())
	}
}

func TestPollsAreSpreadAtFirstAndAfterADowntime(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, polling)
	feeds, polls := manyFeeds(t, c, 40, nil)
	wantSpread := func(from, over time.Duration) {
		t.Helper()
		var halves [2]int
		for _, f := range feeds {
			wait := watchOf(t, c, f.URL).NextPoll.Sub(c.Now()) - from
			if wait < -time.Second || wait > over+time.Second {
				t.Fatalf("a poll is due %s into a span of %s", wait, over)
			}
			halves[min(1, 2*wait/over)]++
		}
		if min(halves[0], halves[1]) < 3 { // by chance, a few times in a billion runs
			t.Errorf("the halves of %s have %v polls", over, halves)
		}
	}
	wantSpread(pollEvery, pollEvery/2)
	c.Stop()
	c.Skip(5 * aDay)
	c.Resume()
	c.Drain()
	ct.Equal(t, "polls at the start", polls(), 0)
	wantSpread(0, 6*time.Hour)
}

func TestAPollDatedByAWrongClockComesBack(t *testing.T) {
	t.Parallel()
	f := newPolledFeed(t)
	f.c.Advance(50 * aDay)
	f.c.Skip(-50 * aDay)
	f.Post("news")
	f.c.Sweep()
	f.c.Advance(time.Minute)
	f.c.Advance(time.Minute)
	f.reader.Want(1)
	ct.Equal(t, "the watcher", f.watch().By, "polling")
}
