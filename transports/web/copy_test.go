package web

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"rsscloud/cloud"
)

func sampleCopy() cloud.Copy {
	return cloud.Copy{
		Body:        []byte("<rss/>"),
		ContentType: "application/rss+xml",
		Tag:         "v1",
		Changed:     time.Date(2026, 3, 3, 10, 0, 0, 1e8, time.UTC),
	}
}

// get requests a copy, with these headers, when age has passed since it changed.
func get(s copyServer, c cloud.Copy, age time.Duration, header http.Header) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r := httptest.NewRequest(http.MethodGet, "/copy", nil)
	r.Header = header
	s.serve(w, r, "http://a/", c, c.Changed.Add(age))
	return w
}

func TestConditionalGet(t *testing.T) {
	const date = "Tue, 03 Mar 2026 10:00:00 GMT"
	cases := map[string]struct {
		header http.Header
		age    time.Duration
		want   int
	}{
		"no condition":     {age: time.Hour, want: 200},
		"same tag":         {header: http.Header{"If-None-Match": {`"v0", W/"v1"`}}, want: 304},
		"other tag":        {header: http.Header{"If-None-Match": {`"v11"`}, "If-Modified-Since": {date}}, age: time.Hour, want: 200},
		"same date":        {header: http.Header{"If-Modified-Since": {date}}, age: time.Hour, want: 304},
		"the same second":  {header: http.Header{"If-Modified-Since": {date}}, age: time.Millisecond, want: 200},
		"a later date":     {header: http.Header{"If-Modified-Since": {"Tue, 03 Mar 2026 10:00:05 GMT"}}, age: time.Hour, want: 200},
		"gzip is declined": {header: http.Header{"Accept-Encoding": {"gzip;q=0"}}, want: 200},
	}
	wantHeaders := map[string]string{"ETag": `W/"v1"`, "Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			w := get(newCopyServer(), sampleCopy(), tc.age, tc.header)
			if w.Code != tc.want {
				t.Errorf("got status %d, want %d", w.Code, tc.want)
			}
			hasFeed := w.Body.String() == "<rss/>"
			wantFeed := tc.want == http.StatusOK
			if hasFeed != wantFeed {
				t.Errorf("got the body %q with status %d", w.Body, w.Code)
			}
			for header, want := range wantHeaders {
				if got := w.Header().Get(header); got != want {
					t.Errorf("%s is %q, want %q", header, got, want)
				}
			}
		})
	}
}

func TestEachVersionIsCompressedOnce(t *testing.T) {
	s := newCopyServer()
	c := sampleCopy()
	getGzipped := func() string {
		w := get(s, c, 0, http.Header{"Accept-Encoding": {"br, gzip"}})
		reader, err := gzip.NewReader(w.Body)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		return string(body)
	}
	first := getGzipped()
	c.Body = []byte("<feed/>")
	sameTag := getGzipped()
	c.Tag = "v2"
	newTag := getGzipped()
	if first != "<rss/>" || sameTag != first || newTag != "<feed/>" {
		t.Errorf("got %q, then %q under the same tag, then %q under a new one", first, sameTag, newTag)
	}
}
