package outbound

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"rsscloud/cloud"
)

func compress(coding string, plain []byte) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "zlib":
		w = zlib.NewWriter(&packed)
	case "flate":
		w, _ = flate.NewWriter(&packed, flate.BestSpeed)
	case "br":
		w = brotli.NewWriter(&packed)
	case "zstd":
		w, _ = zstd.NewWriter(&packed)
	}
	_, _ = w.Write(plain)
	w.Close()
	return packed.Bytes()
}

func encodedPeer(t *testing.T, encoding string, body []byte) string {
	return newPeer(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", encoding)
		_, _ = w.Write(body)
	}).URL
}

func TestEveryKnownEncodingIsDecoded(t *testing.T) {
	plain := []byte(strings.Repeat("<item>café</item>", 1000))
	c := newClient(t, Config{})
	for _, test := range []struct {
		encoding string
		body     []byte
	}{
		{"gzip", compress("gzip", plain)}, {"X-GZIP", compress("gzip", plain)},
		{"deflate", compress("zlib", plain)}, {"deflate", compress("flate", plain)},
		{"br", compress("br", plain)}, {"zstd", compress("zstd", plain)},
		{"identity, gzip", compress("gzip", plain)},
		{"identity", plain}, {"none", plain},
	} {
		t.Run(test.encoding, func(t *testing.T) {
			url := encodedPeer(t, test.encoding, test.body)
			for range maxLargeDecoders + 1 { // each gives its decoder back
				wantBody(t, c, url, string(plain))
			}
			wantReply := plain
			if test.encoding == "br" || test.encoding == "zstd" {
				wantReply = test.body // a call starts no large decoder
			}
			if reply, err := get(t, c, url); err != nil || !bytes.Equal(reply.Body, wantReply) {
				t.Errorf("a call got %.40q, %v", reply.Body, err)
			}
			if len(test.body) < len(plain) {
				_, err := fetch(t, c, encodedPeer(t, test.encoding, test.body[:len(test.body)/2]))
				wantFailure(t, err, cloud.CauseBroken, "damaged")
			}
		})
	}
}

func TestUnknownEncodingFailsAFetchButNotANotification(t *testing.T) {
	c := newClient(t, Config{})
	for _, encoding := range []string{"compress", "gzip, secret", "gzip, gzip", "gzip, br"} {
		url := encodedPeer(t, encoding, []byte("<rss/>"))
		_, err := fetch(t, c, url)
		wantFailure(t, err, cloud.CauseBroken, "Content-Encoding")
		if _, err := get(t, c, url); err != nil {
			t.Errorf("a call that was answered 200 in %q failed: %v", encoding, err)
		}
	}
}

func TestSlowServersCannotHoldEveryLargeDecoder(t *testing.T) {
	plain := make([]byte, 2*readAhead)
	_, _ = rand.Read(plain)
	packed := compress("br", plain)
	for name, sentAtOnce := range map[string]int{"they stall early": 10, "they stall late": readAhead + 10} {
		t.Run(name, func(t *testing.T) {
			const slowFeeds = 2 * maxLargeDecoders
			stalled := make(chan struct{}, slowFeeds)
			resume := make(chan struct{})
			slow := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Encoding", "br")
				_, _ = w.Write(packed[:sentAtOnce])
				_ = http.NewResponseController(w).Flush()
				stalled <- struct{}{}
				<-resume
				_, _ = w.Write(packed[sentAtOnce:])
			})
			c := newClient(t, Config{})
			var fetches sync.WaitGroup
			defer fetches.Wait()
			defer close(resume)
			for range slowFeeds {
				fetches.Go(func() {
					if got, err := fetch(t, c, slow.URL); err != nil || got != string(plain) {
						t.Errorf("a slow feed gave %d bytes, %v", len(got), err)
					}
				})
			}
			for range slowFeeds {
				<-stalled
			}
			quick := encodedPeer(t, "br", compress("br", []byte("<rss/>")))
			for range slowFeeds { // the later ones come after the slow feeds have taken all that they can
				wantBody(t, c, quick, "<rss/>")
			}
		})
	}
}

func TestTimeIsEarnedByBytesThatWereBothReceivedAndDecoded(t *testing.T) {
	emptyMembers := bytes.Repeat(compress("gzip", nil), 100_000)
	for name, body := range map[string][]byte{
		"a few bytes decode to many": compress("gzip", make([]byte, 10<<20)),
		"many bytes decode to none":  emptyMembers,
	} {
		const timeout = time.Minute
		res, err := newClient(t, Config{Timeout: timeout}).Fetch(t.Context(), encodedPeer(t, "gzip", body))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.Copy(io.Discard, res.Body); err != nil {
			t.Fatal(err)
		}
		if left := time.Duration(res.Body.(*feedBody).x.conn.timeLeft.Load()); left > timeout+time.Second {
			t.Errorf("%s: that earned %v", name, left-timeout)
		}
		res.Body.Close()
	}
}

func TestOnlyAWholeDocumentIsAFeed(t *testing.T) {
	c := newClient(t, Config{})
	for _, status := range []string{"202 Accepted", "206 Partial Content"} {
		_, err := fetch(t, c, rawPeer(t, "HTTP/1.1 "+status+"\r\n\r\n<html>"))
		wantFailure(t, err, cloud.CauseStatus, status)
	}
	wantBody(t, c, rawPeer(t, "HTTP/1.1 203 Non-Authoritative Information\r\n\r\n<rss/>"), "<rss/>")
}

func TestFirewallsChallengeIsNoDelivery(t *testing.T) {
	c := newClient(t, Config{})
	_, err := get(t, c, rawPeer(t, "HTTP/1.1 202 Accepted\r\nx-amzn-waf-action: challenge\r\n\r\n"))
	wantFailure(t, err, cloud.CauseStatus, "challenge for bots")
	if _, err := get(t, c, rawPeer(t, "HTTP/1.1 202 Accepted\r\n\r\n")); err != nil {
		t.Errorf("a subscriber's own 202: %v", err)
	}
}

func TestCookiesLastThroughOneFetch(t *testing.T) {
	cookieless := 0
	p := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie") == "seen=1" {
			ok(w, r)
			return
		}
		cookieless++
		http.SetCookie(w, &http.Cookie{Name: "seen", Value: "1"})
		http.Redirect(w, r, "/feed", http.StatusFound)
	})
	c := newClient(t, Config{})
	wantBody(t, c, p.URL+"/feed", "ok")
	wantBody(t, c, p.URL+"/feed", "ok")
	if cookieless != 2 {
		t.Errorf("%d fetches started without a cookie, want both", cookieless)
	}
}

func TestRedirectsTakeALoginAndCookiesOnlyWhereTheyBelong(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			w.Header().Set("Set-Cookie", "a=1")
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusMovedPermanently)
			return
		}
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, user, ":", password, " ", r.Header.Get("Cookie"))
	}
	plain, otherPort, otherHost := newPeer(t, "127.0.0.1", handler), newPeer(t, "127.0.0.1", handler), newPeer(t, "127.0.0.2", handler)
	secure := httptest.NewTLSServer(http.HandlerFunc(handler))
	defer secure.Close()
	c := newClient(t, Config{Allow: loopback, TLS: secure.Client().Transport.(*http.Transport).TLSClientConfig})
	for name, test := range map[string]struct{ from, to, want string }{
		"same host":          {plain.URL, plain.URL + "/feed/", "u:p a=1"},
		"relative":           {plain.URL, "/feed/", "u:p a=1"},
		"upgrade":            {plain.URL, secure.URL, "u:p a=1"},
		"downgrade":          {secure.URL, plain.URL, ": a=1"},
		"another port":       {plain.URL, otherPort.URL, ": a=1"},
		"another host":       {plain.URL, otherHost.URL, ": "},
		"a login of its own": {plain.URL, strings.Replace(otherHost.URL, "//", "//v:q@", 1), "v:q "},
	} {
		t.Run(name, func(t *testing.T) {
			wantBody(t, c, strings.Replace(test.from, "//", "//u:p@", 1)+"/?to="+test.to, test.want)
		})
	}
}

func TestUnescapedLocationIsFollowed(t *testing.T) {
	end := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	c := newClient(t, Config{})
	for location, want := range map[string]string{
		"/a b/100%/f":        "/a%20b/100%25/f",
		"/a%2Fb c/%zz":       "/a%2Fb%20c/%25zz",
		"/café?q=50% off#9%": "/caf%C3%A9?q=50%%20off",
		"/caf\xe9":           "/caf%E9",
	} {
		wantBody(t, c, rawPeer(t, "HTTP/1.1 302 Found\r\nLocation: "+end.URL+location+"\r\n\r\n"), want)
	}
}
