// Package restwire reads and writes the replies to rssCloud's REST calls. The server and the Go client share it.
package restwire

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"rsscloud/transports/internal/xmltree"
)

// The root elements of XML replies.
const (
	RegistrationRoot = "notifyResult"
	PingRoot         = "result"
)

// A Reply is the answer to a REST call.
type Reply struct {
	Success bool         `json:"success"`
	Message string       `json:"msg"`
	Feeds   []FeedResult `json:"feeds,omitempty"`
}

// A FeedResult is the outcome for one URL of a registration.
type FeedResult struct {
	URL     string `json:"url"`
	Success bool   `json:"success"`
	Message string `json:"msg,omitempty"`
}

// JSON returns the reply as a JSON document.
func (r Reply) JSON() string {
	body, _ := json.Marshal(r) // Strings and booleans always encode.
	return string(body) + "\n"
}

// XML returns the reply as an XML document with this root element.
func (r Reply) XML(root string) string {
	const declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	start := declaration + "<" + root + outcomeAttrs(r.Success, r.Message)
	if len(r.Feeds) == 0 {
		return start + "/>\n"
	}
	var feeds strings.Builder
	for _, feed := range r.Feeds {
		feeds.WriteString(`  <feed url="` + xmltree.Escape(feed.URL) + `"` + outcomeAttrs(feed.Success, feed.Message) + "/>\n")
	}
	return start + ">\n" + feeds.String() + "</" + root + ">\n"
}

func outcomeAttrs(success bool, message string) string {
	return ` success="` + strconv.FormatBool(success) + `" msg="` + xmltree.Escape(message) + `"`
}

// Decode reads a reply in JSON or in XML, whatever its root element is called. It reports false if the body has no
// success field, and so is not a reply.
func Decode(body []byte, contentType string) (reply Reply, ok bool) {
	if err := json.Unmarshal(body, &reply); err == nil {
		return reply, bytes.Contains(body, []byte(`"success"`))
	}
	root, err := xmltree.Parse(body, contentType)
	if err != nil {
		return reply, false
	}
	for _, attr := range root.Attrs {
		switch attr.Name.Local {
		case "success":
			reply.Success = xmltree.IsTrue(attr.Value)
			ok = true
		case "msg":
			reply.Message = attr.Value
		}
	}
	return reply, ok
}
