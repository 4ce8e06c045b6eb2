package xmlrpc

import (
	"encoding/base64"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmlrpcwire"
	"rsscloud/transports/rsscloud"
)

// saveRss answers rssCloud.saveRss(name, token, rss), which makes or replaces a hosted feed and returns its URL.
func (h *Handler) saveRss(w http.ResponseWriter, in inbound.Call, call xmlrpcwire.Call) error {
	if err := rsscloud.CheckCount("saveRss", len(call.Params), 3, 3); err != nil {
		return err
	}
	feed, contentType, err := readFeed(call.Param(2))
	if err != nil {
		return err
	}
	name := call.Param(0).String()
	token := call.Param(1).String()
	url, err := h.service.SaveRss(in, name, token, contentType, feed)
	if err != nil {
		return err
	}
	inbound.Reply(w, http.StatusOK, inbound.XML, xmlrpcwire.EncodeString(url))
	return nil
}

// readFeed reads a feed that was sent as a string or in base64.
func readFeed(value xmlrpcwire.Value) (feed []byte, contentType string, err error) {
	if !value.IsBase64() {
		// A string was decoded to UTF-8 with the rest of the call, whatever encoding the feed in it declares.
		return []byte(value.String()), inbound.XML, nil
	}
	withoutSpaces := strings.Join(strings.Fields(value.String()), "")
	feed, err = base64.StdEncoding.DecodeString(withoutSpaces)
	if err != nil {
		return nil, "", cloud.Errorf(cloud.Invalid, "The feed's base64 is broken: %v.", err)
	}
	return feed, "", nil
}
