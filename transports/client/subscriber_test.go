package client_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"rsscloud/transports/client"
)

// subscriberAtFakeHub returns a Subscriber whose hub accepts each request and then calls the callback, with the query
// that verification returns. The hub makes no call if that is empty.
func subscriberAtFakeHub(verification func() string) *client.Subscriber {
	s := &client.Subscriber{URL: "http://reader.example"}
	s.Client.Transport = handlerTransport(func(w http.ResponseWriter, r *http.Request) {
		if query := verification(); query != "" {
			target := r.FormValue("hub.callback") + "?hub.challenge=q&hub.topic=" + url.QueryEscape(feedURL) + "&" + query
			go s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil))
		}
		w.WriteHeader(http.StatusAccepted)
	})
	return s
}

var hubSubscription = client.Subscription{Service: client.Service{URL: "http://hub.example/", Protocol: client.WebSub}, Feed: feedURL}

func TestRenewalFollowsTheGrantedLeaseAndOutlastsFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var seconds []int
		lapses := 0
		start := time.Now()
		s := subscriberAtFakeHub(func() string {
			mu.Lock()
			defer mu.Unlock()
			seconds = append(seconds, int(time.Since(start).Seconds()))
			if len(seconds) == 2 || len(seconds) == 3 {
				return "hub.mode=denied"
			}
			return "hub.mode=subscribe&hub.lease_seconds=1000"
		})
		s.Lapsed = func(client.Subscription, error) { lapses++ }
		_, err := s.Subscribe(t.Context(), hubSubscription)
		must(err)
		time.Sleep(2000 * time.Second)
		s.Close()
		time.Sleep(2000 * time.Second)
		want := []int{0, 900, 901, 903, 1803}
		if !slices.Equal(seconds, want) || lapses != 2 {
			t.Errorf("asked at %v with %d lapses, want %v with 2", seconds, lapses, want)
		}
	})
}

func TestCloudRegistrationIsRenewedWithinADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := make(chan time.Time, 2)
		s := &client.Subscriber{URL: "http://reader.example"}
		s.Client.Transport = handlerTransport(func(w http.ResponseWriter, _ *http.Request) {
			calls <- time.Now()
			w.Write([]byte(`<notifyResult success="true"/>`))
		})
		defer s.Close()
		service := client.Service{URL: "http://cloud.example/", Protocol: client.REST}
		_, err := s.Subscribe(t.Context(), client.Subscription{Service: service, Feed: feedURL})
		must(err)
		first := <-calls
		second := <-calls
		if gap := second.Sub(first); gap < 20*time.Hour || gap > 23*time.Hour {
			t.Errorf("renewed after %v", gap)
		}
	})
}

func TestSubscribeFailsUnlessTheHubVerifies(t *testing.T) {
	for query, want := range map[string]string{"": "did not reach the callback", "hub.mode=denied&hub.reason=private": "denied the subscription: private"} {
		synctest.Test(t, func(t *testing.T) {
			s := subscriberAtFakeHub(func() string { return query })
			_, err := s.Subscribe(t.Context(), hubSubscription)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
