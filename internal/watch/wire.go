package watch

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"rsscloud/transports/client"
)

const (
	maxAnswer      = 64 << 20 // a list may hold 32 MiB of URLs
	answerPatience = 20 * time.Second
	// A stream opens with its cursor, and repeats that every 25 seconds. A proxy that buffers holds back both.
	streamOpening = 5 * time.Second
	streamSilence = 70 * time.Second
	// lostCursor is ahead of any log, so the cloud answers it with missed and its present cursor.
	lostCursor = "9223372036854775807"
)

// A batch is a piece of a cloud's log, as /poll gives it.
type batch struct {
	Events []Change `json:"events"`
	Next   string   `json:"next"`
	Missed bool     `json:"missed"`
	More   bool     `json:"more"`
}

func (l *eventLog) query() url.Values {
	q := url.Values{}
	if l.List != "" {
		q.Set("list", l.List)
	}
	if l.Cursor != "" {
		q.Set("since", l.Cursor)
	}
	return q
}

// ask polls, and waits up to so long for news.
func (l *eventLog) ask(ctx context.Context, wait time.Duration) (b batch, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait+answerPatience)
	defer cancel()
	q := l.query()
	q.Set("timeout", strconv.Itoa(int(wait.Seconds())))
	if err = l.call(ctx, http.MethodGet, "/poll?"+q.Encode(), "", &b); err == nil && b.Next == "" {
		err = errors.New("its answer has no cursor")
	}
	return b, err
}

// createList names the feeds in place of the last list, and returns why some were refused, by keyOf.
func (l *eventLog) createList(ctx context.Context) (refused map[string]string, err error) {
	var lines strings.Builder
	for _, f := range l.feeds {
		lines.WriteString(f.URL + "\n")
	}
	var made struct {
		ID      string
		Feeds   int
		Refused []struct{ URL, Error string }
	}
	if err := l.call(ctx, http.MethodPost, "/lists", lines.String(), &made); err != nil {
		return nil, err
	}
	if made.ID == "" { // without one, a poll would be of the firehose
		return nil, errors.New("its answer names no list")
	}
	if l.List != "" {
		// Any other failure needs no care: the cloud drops the list in time anyway.
		err := l.call(ctx, http.MethodDelete, "/lists/"+l.List, "", nil)
		if r, ok := errors.AsType[*refusal](err); ok && r.Status == http.StatusNotFound {
			l.Cursor = lostCursor // what lost the list may have lost the log, and an older cloud gives ids out again
		}
	}
	l.List, refused = made.ID, map[string]string{}
	for _, r := range made.Refused {
		refused[keyOf(r.URL)] = r.Error
	}
	if len(refused) > 0 && made.Feeds+len(refused) < len(l.feeds) { // an answer names only the first refusals
		err = l.noteLeftOut(ctx, refused)
	}
	return refused, err
}

// noteLeftOut adds to the refused those of our feeds that are not on the list.
func (l *eventLog) noteLeftOut(ctx context.Context, refused map[string]string) error {
	var list struct{ URLs []string }
	if err := l.call(ctx, http.MethodGet, "/lists/"+l.List, "", &list); err != nil {
		return err
	}
	taken := make(map[string]bool, len(list.URLs))
	for _, url := range list.URLs {
		taken[keyOf(url)] = true
	}
	for _, f := range l.feeds {
		if key := keyOf(f.URL); !taken[key] && refused[key] == "" {
			refused[key] = "it left the feed off the list"
		}
	}
	return nil
}

// call reads a JSON answer into answer, unless that is nil.
func (l *eventLog) call(ctx context.Context, method, path, body string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	reply, err := l.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	if answer == nil {
		return nil
	}
	return json.NewDecoder(io.LimitReader(reply, maxAnswer)).Decode(answer)
}

// open returns the body of a successful answer. Its errors leave out the URL, whose list id is a secret.
func (l *eventLog) open(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, l.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "rsscloud")
	res, err := (&http.Client{Transport: l.client.Transport, CheckRedirect: keepMethod}).Do(req)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err)
	}
	if res.StatusCode/100 == 2 {
		return res.Body, nil
	}
	defer res.Body.Close()
	var said struct{ Error string }
	status := &client.StatusError{Status: res.StatusCode}
	if json.NewDecoder(io.LimitReader(res.Body, 4<<10)).Decode(&said) != nil || said.Error == "" {
		return nil, status
	}
	return nil, &refusal{status, said.Error}
}

// A refusal is the cloud's own, and not a proxy's.
type refusal struct {
	*client.StatusError
	cause string
}

func (r *refusal) Error() string { return r.StatusError.Error() + ": " + r.cause }

// keepMethod undoes net/http's turning of a POST into a GET at the 301 that sends a <cloud> tag's port 80 to https.
func keepMethod(req *http.Request, via []*http.Request) (err error) {
	first := via[0]
	if len(via) > 5 || first.URL.Scheme == "https" && req.URL.Scheme != "https" {
		return errors.New("it redirected too often, or from https to http")
	}
	req.Method, req.ContentLength, req.GetBody = first.Method, first.ContentLength, first.GetBody
	req.Body, err = first.GetBody()
	return err
}

// stream takes Server-Sent Events until they stop, and calls flowing before each.
func (l *eventLog) stream(ctx context.Context, flowing func()) error {
	wire, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(streamOpening, func() { cancel(errors.New("nothing came through")) })
	defer silence.Stop()
	body, err := l.open(wire, http.MethodGet, "/events?"+l.query().Encode(), "")
	if err != nil {
		return err
	}
	defer body.Close()
	var b batch
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		field, value, _ := strings.Cut(lines.Text(), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case field == "id":
			b.Next = value
		case field == "data":
			var c Change
			if err := json.Unmarshal([]byte(value), &c); err != nil {
				return fmt.Errorf("an event is not JSON: %w", err)
			}
			b.Events, b.Missed = []Change{c}, c.Missed
		case lines.Text() == "" && (b.Next != "" || b.Missed):
			silence.Stop() // a slow command is not the stream's silence
			flowing()
			if err := l.take(ctx, b); err != nil {
				return err
			}
			b = batch{}
			silence.Reset(streamSilence)
		}
	}
	return cmp.Or(context.Cause(wire), lines.Err(), errors.New("it ended"))
}
