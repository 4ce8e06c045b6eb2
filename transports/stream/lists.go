package stream

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/discovery"
	"rsscloud/discovery/feed"
	"rsscloud/transports/internal/inbound"
)

const (
	// maxRefusals is how many refused URLs a reply names. Its count of feeds still shows whether more were refused.
	maxRefusals = 1000
	// A list stays in memory until its reader has taken all of it, so only maxLongLists lists of more than
	// longListBytes are sent at once.
	longListBytes = 256 << 10
	maxLongLists  = 8
)

// An edit is the body of a PATCH, and a client's message on a WebSocket.
type edit struct {
	Add  []string `json:"add"`
	Drop []string `json:"drop"`
}

func readEdit(text []byte) (e edit, err error) {
	if !utf8.Valid(text) { // the decoder would replace the bytes, and so name another feed
		return e, cloud.Errorf(cloud.Invalid, "the JSON is not in UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&e); err != nil {
		return e, cloud.Errorf(cloud.Invalid, `the JSON must be {"add":[URLs],"drop":[URLs]}: %s`, inbound.Clip(err.Error()))
	}
	return e, nil
}

type refusal struct {
	URL   string `json:"url"`
	Error string `json:"error"`
}

func refusals(all []eventlog.Refusal) (out []refusal) {
	for _, r := range all[:min(len(all), maxRefusals)] {
		out = append(out, refusal{URL: r.URL, Error: cloud.AsError(r.Err).Message})
	}
	return out
}

// An editReply answers the creation or the editing of a list.
type editReply struct {
	ID      string    `json:"id"`
	Feeds   int       `json:"feeds"`
	Refused []refusal `json:"refused,omitempty"`
}

// A listReply answers a GET of a list.
type listReply struct {
	ID    string   `json:"id"`
	Feeds int      `json:"feeds"`
	URLs  []string `json:"urls"`
}

func replyEdit(w http.ResponseWriter, status int, e eventlog.ListEdit, unusable []eventlog.Refusal) {
	refused := refusals(append(unusable, e.Refused...))
	replyJSON(w, status, editReply{ID: e.ID, Feeds: e.Feeds, Refused: refused})
}

func replyJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Cache-Control", "no-store")
	inbound.Reply(w, status, inbound.JSON, string(marshal(v))+"\n")
}

func listID(call inbound.Call) string {
	return strings.Clone(path.Base(call.Request.URL.Path))
}

// CreateList makes a list from OPML or from one URL a line.
func (h *Handler) CreateList(w http.ResponseWriter, call inbound.Call) error {
	e, unusable, err := readList(call)
	if err != nil {
		return err
	}
	made, err := h.core.Events.Lists().Create(call.Request.Context(), call.Caller, e.Add)
	if err != nil {
		return err
	}
	w.Header().Set("Location", h.publicURL+"/lists/"+made.ID)
	replyEdit(w, http.StatusCreated, made, unusable)
	return nil
}

// List serves a list's feeds.
func (h *Handler) List(w http.ResponseWriter, call inbound.Call) error {
	urls, err := h.core.Events.Lists().Get(call.Request.Context(), call.Caller, listID(call))
	if err != nil {
		return err
	}
	size := 0
	for _, url := range urls {
		size += len(url)
	}
	if size > longListBytes {
		sending := h.longLists.Add(1)
		defer h.longLists.Add(-1)
		if sending > maxLongLists {
			return cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d long lists being sent at once; try again in a moment", maxLongLists)
		}
	}
	if urls == nil {
		urls = []string{} // nil would be encoded as null
	}
	replyJSON(w, http.StatusOK, listReply{ID: listID(call), Feeds: len(urls), URLs: urls})
	return nil
}

// EditList adds and drops feeds.
func (h *Handler) EditList(w http.ResponseWriter, call inbound.Call) error {
	e, unusable, err := readList(call)
	if err != nil {
		return err
	}
	edited, err := h.core.Events.Lists().Edit(call.Request.Context(), call.Caller, listID(call), e.Add, e.Drop)
	if err != nil {
		return err
	}
	replyEdit(w, http.StatusOK, edited, unusable)
	return nil
}

// DeleteList deletes a list.
func (h *Handler) DeleteList(w http.ResponseWriter, call inbound.Call) error {
	if err := h.core.Events.Lists().Delete(call.Request.Context(), call.Caller, listID(call)); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// readList reads a body that is an edit in JSON, or else the feeds to add, as OPML or one URL a line. A feed reader's
// export may hold entries that are not feeds, such as smart folders, so a bad URL in OPML does not fail the call: it
// is left out, and returned in unusable.
func readList(call inbound.Call) (e edit, unusable []eventlog.Refusal, err error) {
	contentType := call.Request.Header.Get("Content-Type")
	text := feed.ToUTF8(call.Body, contentType)
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		e, err = readEdit(text)
		return e, nil, err
	}
	if strings.HasPrefix(strings.ToLower(contentType), "multipart/") {
		return e, nil, cloud.Errorf(cloud.Invalid, "the list must be the whole body, as curl --data-binary @FILE sends it, and not part of a form")
	}
	list, err := discovery.ReadList(text, inbound.Text)
	if err != nil {
		return e, nil, cloud.Errorf(cloud.Invalid, "the list can't be read: %v", err)
	}
	if len(list.Feeds) == 0 || len(list.Feeds) > eventlog.MaxList {
		return e, nil, cloud.Errorf(cloud.Invalid, "the list must be OPML or one URL a line, with 1 to %d feeds, and this has %d", eventlog.MaxList, len(list.Feeds))
	}
	for _, f := range list.Feeds {
		if err := checkListURL(f.URL); err != nil {
			err = cloud.Errorf(cloud.Invalid, "line %d of the list: %q %v", f.Line, cloud.Mention(f.URL), err)
			unusable = append(unusable, eventlog.Refusal{URL: inbound.Clip(f.URL), Err: err})
		} else {
			e.Add = append(e.Add, f.URL)
		}
	}
	if len(unusable) > 0 && (!list.OPML || len(e.Add) == 0) {
		return e, nil, unusable[0].Err
	}
	return e, unusable, nil
}

func checkListURL(url string) error {
	if !utf8.ValidString(url) {
		return errors.New("is not in UTF-8; name the list's charset in Content-Type")
	}
	_, err := cloud.ParseURL(url)
	return err
}
