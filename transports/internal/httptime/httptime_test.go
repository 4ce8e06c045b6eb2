package httptime

import (
	"net/http"
	"testing"
	"time"
)

func TestTimesInHeaders(t *testing.T) {
	const (
		now   = "Sat, 02 Jan 1999 10:00:00 GMT"
		later = "Sat, 02 Jan 1999 10:01:30 GMT"
	)
	for _, c := range []struct {
		read    func(http.Header) time.Duration
		header  http.Header
		seconds int
	}{
		{Age, http.Header{"Age": {"-4"}}, 0},
		{Age, http.Header{"Age": {"99999999999999999999"}}, 1<<31 - 1},
		{Freshness, http.Header{"Cache-Control": {"S-Maxage=60", `max-age="5"`}}, 60},
		{Freshness, http.Header{"Cache-Control": {"max-age=5, private"}}, 0},
		{Freshness, http.Header{"Cache-Control": {`no-cache="Set-Cookie", max-age=5`}}, 5},
		{Freshness, http.Header{"Cache-Control": {"max-age=0"}, "Expires": {later}, "Date": {now}}, 0},
		{Freshness, http.Header{"Expires": {later}, "Date": {now}}, 90},
		{RetryAfter, http.Header{"Retry-After": {"7"}}, 7},
		{RetryAfter, http.Header{"Retry-After": {later}, "Date": {now}}, 90},
		{RetryAfter, http.Header{"Retry-After": {later}}, 0},
	} {
		want := time.Duration(c.seconds) * time.Second
		if got := c.read(c.header); got != want {
			t.Errorf("%v: got %v, want %v", c.header, got, want)
		}
	}
}
