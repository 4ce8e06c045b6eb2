package web

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"rsscloud/cloud"
)

func aCopy() cloud.Copy {
	return cloud.Copy{Body: []byte("<rss/>"), ContentType: "application/rss+xml", Tag: "v1", Changed: time.Date(2026, 3, 3, 10, 0, 0, 1e8, time.UTC)}
}

func get(p packer, c cloud.Copy, age time.Duration, header http.Header) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/copy", nil)
	r.Header = header
	p.serve(w, r, "http://a/", c, c.Changed.Add(age))
	return w
}

func TestConditionalGet(t *testing.T) {
	const date = "Tue, 03 Mar 2026 10:00:00 GMT"
	for name, c := range map[string]struct {
		header http.Header
		age    time.Duration
		want   int
	}{
		"no condition":     {nil, time.Hour, 200},
		"same tag":         {http.Header{"If-None-Match": {`"v0", W/"v1"`}}, 0, 304},
		"other tag":        {http.Header{"If-None-Match": {`"v11"`}, "If-Modified-Since": {date}}, time.Hour, 200},
		"same date":        {http.Header{"If-Modified-Since": {date}}, time.Hour, 304},
		"the same second":  {http.Header{"If-Modified-Since": {date}}, time.Millisecond, 200},
		"a date not ours":  {http.Header{"If-Modified-Since": {"Tue, 03 Mar 2026 10:00:05 GMT"}}, time.Hour, 200},
		"gzip is declined": {http.Header{"Accept-Encoding": {"gzip;q=0"}}, 0, 200},
	} {
		w := get(newPacker(), aCopy(), c.age, c.header)
		if w.Code != c.want || (w.Body.String() == "<rss/>") != (c.want == 200) || w.Header().Get("ETag") != `W/"v1"` ||
			w.Header().Get("Content-Security-Policy") != "sandbox" || w.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: got %d %v %q", name, w.Code, w.Header(), w.Body)
		}
	}
}

func TestEachVersionIsCompressedOnce(t *testing.T) {
	p, c := newPacker(), aCopy()
	unpacked := func() string {
		reader, err := gzip.NewReader(bytes.NewReader(get(p, c, 0, http.Header{"Accept-Encoding": {"br, gzip"}}).Body.Bytes()))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		return string(body)
	}
	first := unpacked()
	c.Body = []byte("<feed/>")
	sameTag := unpacked()
	c.Tag = "v2"
	if newTag := unpacked(); first != "<rss/>" || sameTag != first || newTag != "<feed/>" {
		t.Errorf("got %q, then %q under the same tag, then %q under a new one", first, sameTag, newTag)
	}
}
