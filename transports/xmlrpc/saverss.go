package xmlrpc

import (
	"encoding/base64"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rsscloud"
)

// saveRss(name, token, rss) makes or replaces a hosted feed, and returns its URL.
func (h *Handler) saveRss(w http.ResponseWriter, in inbound.Call, call Call) error {
	if err := rsscloud.CheckCount("saveRss", len(call.Params), 3, 3); err != nil {
		return err
	}
	// A string has been decoded with the call, whatever encoding the feed in it declares.
	rss := call.Param(2)
	feed, contentType := []byte(rss.String()), inbound.XML
	if rss.element.First().Is("base64") {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(rss.String()), ""))
		if err != nil {
			return cloud.Errorf(cloud.Invalid, "The feed's base64 is broken: %v.", err)
		}
		feed, contentType = decoded, ""
	}
	url, err := h.service.SaveRss(in, call.Param(0).String(), call.Param(1).String(), contentType, feed)
	if err == nil {
		inbound.Reply(w, http.StatusOK, inbound.XML, resultStart+"<string>"+xmltree.Escape(url)+"</string>"+resultEnd)
	}
	return err
}
