package watch

import (
	"bufio"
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

// This file is the follower's side of a cloud's /poll, /lists and /events routes.

const (
	// maxAnswerBytes allows for a list, which may hold 32 MiB of URLs.
	maxAnswerBytes = 64 << 20
	maxErrorBytes  = 4 << 10
	maxRedirects   = 5
	callTimeout    = 2 * time.Minute
	// pollGrace is how much longer than its own timeout a poll may take.
	pollGrace = 20 * time.Second
	// A stream sends its cursor when it opens, and again every 25 seconds. A proxy that buffers holds back both, and
	// these two timeouts detect that.
	streamOpenTimeout = 5 * time.Second
	streamIdleTimeout = 70 * time.Second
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

func (p logPosition) query() url.Values {
	q := url.Values{}
	if p.List != "" {
		q.Set("list", p.List)
	}
	if p.Cursor != "" {
		q.Set("since", p.Cursor)
	}
	return q
}

// poll asks for the events after the cursor. If there are none, the cloud waits for one until the timeout.
func (l *logFollower) poll(ctx context.Context, timeout time.Duration) (batch, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout+pollGrace)
	defer cancel()
	q := l.position.query()
	q.Set("timeout", strconv.Itoa(int(timeout.Seconds())))
	var b batch
	if err := l.call(ctx, http.MethodGet, "/poll?"+q.Encode(), "", &b); err != nil {
		return batch{}, err
	}
	if b.Next == "" {
		return batch{}, errors.New("its answer has no cursor")
	}
	return b, nil
}

// refusalCauses says why a cloud refused each of some feeds, by their canonical URLs.
type refusalCauses map[string]string

// createList makes a list of the feeds at the cloud, in place of the last list.
func (l *logFollower) createList(ctx context.Context) (refusalCauses, error) {
	var lines strings.Builder
	for _, f := range l.feeds {
		lines.WriteString(f.URL + "\n")
	}
	var created struct {
		ID      string
		Feeds   int
		Refused []struct{ URL, Error string }
	}
	if err := l.call(ctx, http.MethodPost, "/lists", lines.String(), &created); err != nil {
		return nil, err
	}
	if created.ID == "" { // A poll without a list would return the changes of every feed.
		return nil, errors.New("its answer names no list")
	}
	if l.position.List != "" {
		l.deleteOldList(ctx)
	}
	l.position.List = created.ID

	causes := refusalCauses{}
	for _, r := range created.Refused {
		causes[canonicalURL(r.URL)] = r.Error
	}
	// The answer names only the first refusals, so there may have been more.
	if len(causes) > 0 && created.Feeds+len(causes) < len(l.feeds) {
		if err := l.addUnlistedFeeds(ctx, causes); err != nil {
			return nil, err
		}
	}
	return causes, nil
}

// deleteOldList ignores most failures, since the cloud drops an unused list in time anyway.
func (l *logFollower) deleteOldList(ctx context.Context) {
	err := l.call(ctx, http.MethodDelete, "/lists/"+l.position.List, "", nil)
	if _, ok := asRefusal(err, http.StatusNotFound); ok {
		// A cloud that has lost the list may have lost its log too. An older cloud then gives out the same IDs again,
		// so the saved cursor can't be trusted.
		l.position.Cursor = lostCursor
	}
}

// addUnlistedFeeds reads the list back, and adds a cause for each feed that is not on it and has none yet.
func (l *logFollower) addUnlistedFeeds(ctx context.Context, causes refusalCauses) error {
	var list struct{ URLs []string }
	if err := l.call(ctx, http.MethodGet, "/lists/"+l.position.List, "", &list); err != nil {
		return err
	}
	listed := make(map[string]bool, len(list.URLs))
	for _, url := range list.URLs {
		listed[canonicalURL(url)] = true
	}
	for _, f := range l.feeds {
		key := canonicalURL(f.URL)
		if !listed[key] && causes[key] == "" {
			causes[key] = "it left the feed off the list"
		}
	}
	return nil
}

// call makes a request, and decodes its JSON answer into answer unless that is nil.
func (l *logFollower) call(ctx context.Context, method, path, body string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := l.request(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	if answer == nil {
		return nil
	}
	return json.NewDecoder(io.LimitReader(reply, maxAnswerBytes)).Decode(answer)
}

// request returns the body of a successful answer. Its errors leave out the URL, because a list's ID is a secret.
func (l *logFollower) request(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, l.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "rsscloud")
	httpClient := &http.Client{Transport: l.transport, CheckRedirect: keepMethod}
	res, err := httpClient.Do(req)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return nil, urlErr.Err
	}
	if err != nil {
		return nil, err
	}
	if res.StatusCode/100 == 2 {
		return res.Body, nil
	}
	defer res.Body.Close()
	status := &client.StatusError{Status: res.StatusCode}
	var answer struct{ Error string }
	err = json.NewDecoder(io.LimitReader(res.Body, maxErrorBytes)).Decode(&answer)
	if err != nil || answer.Error == "" {
		return nil, status
	}
	return nil, &refusal{StatusError: status, cause: answer.Error}
}

// A refusal is an error status with a cause in JSON, which shows that it came from the cloud and not from a proxy.
type refusal struct {
	*client.StatusError
	cause string
}

func (r *refusal) Error() string { return r.StatusError.Error() + ": " + r.cause }

// asRefusal returns err as a refusal, if it is one with this status.
func asRefusal(err error, status int) (*refusal, bool) {
	r, ok := errors.AsType[*refusal](err)
	return r, ok && r.Status == status
}

// keepMethod repeats the first request's method and body after a redirect. net/http would turn a POST into a GET at
// the 301 with which a cloud sends the port 80 of its <cloud> tag to https.
func keepMethod(req *http.Request, via []*http.Request) error {
	first := via[0]
	leavesHTTPS := first.URL.Scheme == "https" && req.URL.Scheme != "https"
	if len(via) > maxRedirects || leavesHTTPS {
		return errors.New("it redirected too often, or from https to http")
	}
	body, err := first.GetBody()
	if err != nil {
		return err
	}
	req.Method = first.Method
	req.Body = body
	req.ContentLength = first.ContentLength
	req.GetBody = first.GetBody
	return nil
}

// readStream reports the changes in a stream of Server-Sent Events, and returns why the stream stopped. It calls
// onEvent before it handles each event.
func (l *logFollower) readStream(ctx context.Context, onEvent func()) error {
	streamCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idleTimer := time.AfterFunc(streamOpenTimeout, func() { cancel(errors.New("nothing came through")) })
	defer idleTimer.Stop()
	body, err := l.request(streamCtx, http.MethodGet, "/events?"+l.position.query().Encode(), "")
	if err != nil {
		return err
	}
	defer body.Close()
	var b batch
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		if line := lines.Text(); line != "" {
			if err := b.addStreamField(line); err != nil {
				return err
			}
			continue
		}
		// A blank line ends an event.
		if b.Next == "" && !b.Missed {
			continue
		}
		idleTimer.Stop() // Reporting may run a slow command, and that time must not count against the stream.
		onEvent()
		if err := l.reportBatch(ctx, b); err != nil {
			return err
		}
		b = batch{}
		idleTimer.Reset(streamIdleTimeout)
	}
	if cause := context.Cause(streamCtx); cause != nil {
		return cause
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return errors.New("it ended")
}

// addStreamField adds one line of a Server-Sent Event to the batch.
func (b *batch) addStreamField(line string) error {
	field, value, _ := strings.Cut(line, ":")
	value = strings.TrimPrefix(value, " ")
	switch field {
	case "id":
		b.Next = value
	case "data":
		var c Change
		if err := json.Unmarshal([]byte(value), &c); err != nil {
			return fmt.Errorf("an event is not JSON: %w", err)
		}
		b.Events = []Change{c}
		b.Missed = c.Missed
	}
	return nil
}
