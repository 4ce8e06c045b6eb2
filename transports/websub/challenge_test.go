package websub_test

import (
	"net/http"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/cloudtest"
)

// botChallenge answers as AWS's firewall does when it holds a request back.
func botChallenge(w http.ResponseWriter, _ *cloudtest.Request) bool {
	w.Header().Set("X-Amzn-Waf-Action", "challenge")
	w.WriteHeader(http.StatusAccepted)
	return true
}

func TestNotificationAnsweredByABotChallengeIsRetried(t *testing.T) {
	for _, protocol := range cloudtest.Protocols() {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			c := cloudtest.Start(t).Freeze()
			feed := cloudtest.NewFeed(t)
			reader := cloudtest.NewReader(t, protocol)
			c.Subscribe(reader, feed.URL)

			reader.OnNotify(botChallenge)
			c.Publish(feed, "news")
			reader.Want(0)
			cloudtest.Contains(t, c.Last(feed.URL, cloud.RecordNotification).Detail, "challenge for bots")

			reader.OnNotify(nil)
			c.Advance(time.Minute)
			reader.Want(1)
		})
	}
}

func TestBotChallengeIsNotConsent(t *testing.T) {
	for _, protocol := range cloudtest.Protocols() {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			c := cloudtest.Start(t).Freeze()
			feed := cloudtest.NewFeed(t)
			reader := cloudtest.NewReader(t, protocol)
			reader.OnTest(botChallenge)
			if protocol.Fat() {
				c.Hub("subscribe", reader, feed.URL)
			} else {
				c.Register(protocol, reader, feed.URL)
			}
			c.Drain()
			if len(reader.Tests()) == 0 {
				t.Fatal("the callback was not asked for its consent")
			}
			c.Publish(feed, "news")
			reader.Want(0)
		})
	}
}
