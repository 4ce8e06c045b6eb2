// Package weblogs serves weblogs.com's lists of the weblogs that changed lately.
package weblogs

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/listing"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
)

// A Handler serves the lists.
type Handler struct {
	listings *listing.Service
	now      func() time.Time
}

// NewHandler returns a Handler that dates its lists with now.
func NewHandler(listings *listing.Service, now func() time.Time) *Handler {
	return &Handler{listings: listings, now: now}
}

// Changes lists the weblogs that changed in the last hour.
func (h *Handler) Changes(w http.ResponseWriter, call inbound.Call) error {
	return h.list(w, call, time.Hour)
}

// ShortChanges lists the weblogs that changed in the last five minutes.
func (h *Handler) ShortChanges(w http.ResponseWriter, call inbound.Call) error {
	return h.list(w, call, 5*time.Minute)
}

func (h *Handler) list(w http.ResponseWriter, call inbound.Call, within time.Duration) error {
	changes, err := h.listings.WeblogChanges(call.Request.Context(), within)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-cache")
	inbound.Reply(w, http.StatusOK, inbound.XML, encode(changes, h.now()))
	return nil
}

// encode writes the list. The count attribute is a serial number and not the number of weblogs, so the Unix time
// serves for it.
func encode(changes []cloud.WeblogChange, now time.Time) string {
	var out strings.Builder
	out.WriteString(`<?xml version="1.0" encoding="UTF-8"?>` + "\n")
	fmt.Fprintf(&out, "<weblogUpdates version=\"2\" updated=\"%s\" count=\"%d\">\n", now.UTC().Format(http.TimeFormat), now.Unix())
	for _, change := range changes {
		secondsAgo := max(now.Unix()-change.At.Unix(), 0)
		fmt.Fprintf(&out, "  <weblog name=\"%s\" url=\"%s\" rssUrl=\"%s\" when=\"%d\"/>\n",
			xmltree.Escape(change.Name), xmltree.Escape(change.Site), xmltree.Escape(change.Feed), secondsAgo)
	}
	out.WriteString("</weblogUpdates>\n")
	return out.String()
}
