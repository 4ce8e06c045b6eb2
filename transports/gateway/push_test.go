package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/transports/client"
)

// A pushingHub is a mock hub at which a cloud has subscribed to an empty topic, for a reader of entries.
type pushingHub struct {
	t        *testing.T
	cloud    *ct.Cloud
	topic    *ct.Feed
	reader   *ct.Reader
	link     string
	requests chan url.Values

	// The last request had these.
	callback, secret string
}

func newPushingHub(t *testing.T) *pushingHub {
	h := &pushingHub{
		t: t, cloud: ct.StartFrozen(t, ct.Poll(15*time.Minute)), topic: ct.NewFeed(t), reader: ct.NewReader(t, ct.WebSub), requests: make(chan url.Values, 100),
	}
	hubURL := ct.NewSite(t).Handle("/hub", func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		h.requests <- r.PostForm
		w.WriteHeader(http.StatusAccepted)
	})
	h.link = client.LinkTag("hub", hubURL)
	h.topic.SetHead(h.link)
	h.topic.SetPosts()
	h.cloud.Hub("subscribe", h.reader, h.topic.URL, "format", "json").WantOK()
	h.grant()
	return h
}

// grant verifies the cloud's request, with a lease of five days.
func (h *pushingHub) grant() {
	h.cloud.Drain()
	ct.Equal(h.t, "requests", len(h.requests), 1)
	request := <-h.requests
	h.callback = strings.TrimPrefix(request.Get("hub.callback"), h.cloud.URL)
	h.secret = request.Get("hub.secret")
	h.cloud.Get(h.callback, "hub.mode", "subscribe", "hub.topic", h.topic.URL, "hub.challenge", "echo", "hub.lease_seconds", "432000").WantOK()
	h.cloud.Drain()
}

func (h *pushingHub) post(signature, body string) {
	h.t.Helper()
	h.cloud.With("X-Hub-Signature", signature).Do(http.MethodPost, h.callback, ct.FeedType, body).WantStatus(http.StatusNoContent)
	h.cloud.Drain()
}

func (h *pushingHub) push(items ...string) {
	h.t.Helper()
	body := ct.RSS(items...)
	h.post(ct.Signature("sha1", h.secret, body), body)
}

// wantTitles compares all the entries that the reader has been sent.
func (h *pushingHub) wantTitles(want ...string) {
	h.t.Helper()
	var titles []string
	for _, told := range h.reader.Told() {
		var sent struct{ Items []struct{ Title string } }
		ct.Must(h.t, json.Unmarshal([]byte(told.Text), &sent))
		for _, item := range sent.Items {
			titles = append(titles, item.Title)
		}
	}
	ct.Equal(h.t, "entries", titles, want)
}

func TestEachPushedEntryOfAnEmptyTopicArrivesOnce(t *testing.T) {
	t.Parallel()
	h := newPushingHub(t)
	h.push(ct.Item("1", "one"))
	h.push(ct.Item("1", "one"))
	h.cloud.Restart()
	h.push(ct.Item("2", "two"))
	h.push(ct.Item("1", "one"))
	h.wantTitles("one", "two")
	h.push(ct.Item("1", "one, corrected"))
	h.wantTitles("one", "two", "one, corrected")
	ct.Lacks(t, h.cloud.Get("/api/feed", "url", h.topic.URL).Body+h.cloud.Log.String(), h.secret)
}

func TestFetchesOfTheEmptyTopicNeitherRepeatNorHidePushedEntries(t *testing.T) {
	t.Parallel()
	h := newPushingHub(t)
	h.push(ct.Item("1", "one"))
	h.cloud.Announce(h.topic.URL)
	h.push(ct.Item("1", "one"))

	// The reader is down while a push, a change to the topic and a poll go by.
	h.reader.OnNotify(ct.Answer(http.StatusServiceUnavailable, ""))
	h.push(ct.Item("2", "two"))
	h.topic.SetHead(h.link + "<description>Renamed</description>")
	h.cloud.Announce(h.topic.URL)
	h.cloud.Advance(time.Hour)
	fetches := h.topic.Fetches()
	h.cloud.Advance(30 * time.Hour)
	if h.topic.Fetches() == fetches {
		t.Fatal("the topic was not polled")
	}
	h.reader.OnNotify(nil)
	h.cloud.Advance(2 * time.Hour)
	h.push(ct.Item("3", "three"), ct.Item("2", "two"), ct.Item("1", "one"))
	h.wantTitles("one", "two", "three")
}

func TestPushWithoutTheRightSignatureIsOnlyAPing(t *testing.T) {
	t.Parallel()
	h := newPushingHub(t)
	forged := ct.RSS(ct.Item("1", "forged"))
	for _, signature := range []string{
		"", "sha1=", "md5=00", ct.Signature("sha256", "", forged), ct.Signature("sha256", "guess", forged), ct.Signature("sha256", h.secret, "other"),
	} {
		pings := len(h.cloud.History(h.topic.URL, cloud.RecordPing))
		h.post(signature, forged)
		ct.Equal(t, "pings", len(h.cloud.History(h.topic.URL, cloud.RecordPing)), pings+1)
		h.cloud.Advance(time.Minute)
	}
	h.reader.Want(0)
}

func TestSignedPushIsOnlyAPingOnceTheFeedHasEntries(t *testing.T) {
	t.Parallel()
	h := newPushingHub(t)
	h.cloud.Publish(h.topic, "own")
	h.topic.Post("fetched")
	h.push(ct.Item("1", "pushed"))
	h.wantTitles("own", "fetched")
}

func TestSignedPushThatCanNotBeTakenIsOnlyAPing(t *testing.T) {
	t.Parallel()
	whole := ct.RSS(ct.Item("1", "pushed"))
	for name, body := range map[string]string{
		"cut short": whole[:len(whole)-20],
		"a page":    "<html>pushed</html>",
		"too large": whole + strings.Repeat(" ", 8<<20),
	} {
		t.Run(name, func(t *testing.T) {
			h := newPushingHub(t)
			h.topic.Post("fetched")
			h.post(ct.Signature("sha256", h.secret, body), body)
			h.wantTitles("fetched")
		})
	}
}

func TestOnlyAFewLargePushesAreReadAtOnce(t *testing.T) {
	t.Parallel()
	h := newPushingHub(t)
	const stalled = 5 // one more than the limit
	statuses := make(chan int, stalled)
	var bodies []*io.PipeWriter
	for range stalled {
		r, w := io.Pipe()
		bodies = append(bodies, w)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, h.cloud.URL+h.callback, r)
		ct.Must(t, err)
		request.Header.Set("X-Hub-Signature", "sha1=00")
		go func() {
			if response, err := new(http.Transport).RoundTrip(request); err == nil {
				statuses <- response.StatusCode
				response.Body.Close()
			}
		}()
		fmt.Fprint(w, strings.Repeat(" ", 64<<10))
	}
	ct.Eventually(t, "a refusal", func() bool { return h.cloud.Log.Count("large pushes") == 1 })
	h.push(ct.Item("1", "small"))
	for _, w := range bodies {
		w.Close()
	}
	refused := 0
	for range stalled {
		if <-statuses == http.StatusServiceUnavailable {
			refused++
		}
	}
	ct.Equal(t, "refused", refused, 1)
	h.push(ct.Item("2", "large"), strings.Repeat(" ", 1<<20))
	h.wantTitles("small", "large")
}

func TestUplinkWithoutASecretGetsOneWhenItIsRenewedAndThenKeepsIt(t *testing.T) {
	t.Parallel()
	h := newPushingHub(t)
	_, err := h.cloud.SQL().Exec(`UPDATE uplinks SET secret = ''`)
	ct.Must(t, err)
	h.secret = ""
	h.push(ct.Item("1", "signed with nothing"))
	h.cloud.Advance(4*24*time.Hour + time.Second)
	h.grant()
	h.push(ct.Item("2", "signed"))
	h.wantTitles("signed")

	secret := h.secret
	h.cloud.Advance(4*24*time.Hour + time.Second)
	h.grant()
	ct.Equal(t, "secret", h.secret, secret)
}

func TestRefusalThatQuotesTheSecretIsRecordedWithoutIt(t *testing.T) {
	t.Parallel()
	secrets := make(chan string, 10)
	hub := ct.NewSite(t).Handle("/hub", func(w http.ResponseWriter, r *http.Request) {
		secret := r.PostFormValue("hub.secret")
		secrets <- secret
		http.Error(w, strings.Repeat("bad secret "+secret+"; ", 20), http.StatusBadRequest)
	})
	w := newTwoClouds(t, func(*ct.Cloud) string { return client.LinkTag("hub", hub) })
	w.subscribe()
	wantUpstream(t, w.near, w.feed.URL, cloud.NotSubscribed, "bad secret")
	ct.Lacks(t, w.near.Get("/api/feed", "url", w.feed.URL).Body+w.near.Log.String(), (<-secrets)[:8])
}
