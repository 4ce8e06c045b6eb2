// Package web serves what people and programs read: the front page, a feed's history, and the cloud's copy of it.
package web

import (
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

const frontPage = `This is rsscloud, a notification cloud for feeds.
Publishers tell it that a feed has changed, and it tells everyone who asked.

rssCloud by REST      POST {}/pleaseNotify, {}/ping
rssCloud by XML-RPC   POST {}/RPC2
rssCloud by SOAP      POST {}/soap, described at {}/soap?wsdl
WebSub and PuSH hub   POST {}/websub
Weblog pings          POST {}/RPC2, GET {}/pingSiteForm?name=NAME&url=SITE
Recent changes        GET  {}/changes.xml
Changes, streamed     GET  {}/events?url=FEED; also /poll, /ws, /stream.txt, /atom-stream.xml, /changes.rss
Many feeds to stream  POST {}/lists
A feed's history      GET  {}/api/feed?url=FEED
A feed's copy         GET  {}/copy?url=FEED
`

// A Handler serves the pages.
type Handler struct {
	cloud     *cloud.Cloud
	frontPage string
	packer    packer
}

// NewHandler returns the pages of c, which is at publicURL.
func NewHandler(c *cloud.Cloud, publicURL string) *Handler {
	return &Handler{cloud: c, frontPage: strings.ReplaceAll(frontPage, "{}", publicURL), packer: newPacker()}
}

// Front says what this server is.
func (h *Handler) Front(w http.ResponseWriter, _ inbound.Call) error {
	inbound.Reply(w, http.StatusOK, inbound.Text, h.frontPage)
	return nil
}

// feedQuery returns the feed that a call asks about, and all its parameters.
func feedQuery(call inbound.Call) (url string, form inbound.Form, err error) {
	form, err = call.Form()
	if url = form.Get("url"); err == nil && url == "" {
		err = cloud.Errorf(cloud.Invalid, "url is missing; give the feed's URL, percent-encoded")
	}
	return url, form, err
}
