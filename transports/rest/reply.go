package rest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rsscloud"
)

// The root elements of XML replies.
const (
	registrationRoot = "notifyResult"
	pingRoot         = "result"
)

// A Reply is the answer to a REST call, as JSON has it.
type Reply struct {
	Success bool                  `json:"success"`
	Message string                `json:"msg"`
	Feeds   []rsscloud.FeedResult `json:"feeds,omitempty"`
}

// reply answers in JSON if the caller prefers it, and otherwise in XML, whatever else it asked for.
func reply(w http.ResponseWriter, r *http.Request, root string, result rsscloud.Result) {
	answer := Reply{Success: result.Err == nil, Message: result.Message, Feeds: result.Feeds}
	status := inbound.StatusOr(http.StatusOK, result.Err)
	if inbound.Preferred(r.Header["Accept"], inbound.JSON, "application/xml", "text/xml") == inbound.JSON {
		body, _ := json.Marshal(answer) // strings and booleans always encode
		inbound.ReplyError(w, result.Err, status, inbound.JSON, string(body)+"\n")
		return
	}
	inbound.ReplyError(w, result.Err, status, inbound.XML, answer.xml(root))
}

func (r Reply) xml(root string) string {
	start := `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n<" + root + outcome(r.Success, r.Message)
	if len(r.Feeds) == 0 {
		return start + "/>\n"
	}
	var feeds strings.Builder
	for _, feed := range r.Feeds {
		feeds.WriteString(`  <feed url="` + xmltree.Escape(feed.URL) + `"` + outcome(feed.Success, feed.Message) + "/>\n")
	}
	return start + ">\n" + feeds.String() + "</" + root + ">\n"
}

func outcome(success bool, message string) string {
	return ` success="` + strconv.FormatBool(success) + `" msg="` + xmltree.Escape(message) + `"`
}
