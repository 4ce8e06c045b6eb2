package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"

	"rsscloud/transports/client"
)

func TestFetchReadsWhatTheCloudReads(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/challenge":
			w.WriteHeader(http.StatusAccepted)
		case r.URL.Path == "/a b/100%/f" && r.Header.Get("Cookie") == "seen=1" && password == "p":
			w.Header().Set("Content-Encoding", "br")
			compressed := brotli.NewWriter(w)
			defer compressed.Close()
			_, _ = compressed.Write([]byte("<rss/>"))
		default:
			w.Header().Set("Set-Cookie", "seen=1")
			w.Header().Set("Location", "http://"+r.Host+"/a b/100%/f")
			w.WriteHeader(http.StatusFound)
		}
	}))
	defer site.Close()
	var c client.Client
	got, err := c.Fetch(t.Context(), strings.Replace(site.URL, "//", "//u:p@", 1), nil)
	if err != nil || string(got.Body) != "<rss/>" {
		t.Errorf("got %q, %v", got.Body, err)
	}
	_, err = c.Fetch(t.Context(), site.URL+"/challenge", nil)
	if status, ok := errors.AsType[*client.StatusError](err); !ok || status.Status != http.StatusAccepted {
		t.Errorf("a 202 gave %v", err)
	}
}
