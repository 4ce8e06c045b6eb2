package web

import (
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/wordpress"
	"rsscloud/transports/client"
	"rsscloud/transports/internal/inbound"
)

const (
	pluginPath       = "/wordpress/" + wordpress.Filename
	maxRecentChanges = 5
)

// An installation is the data of the home page, which says how to use this cloud.
type installation struct {
	URL       string         `json:"url" doc:"The cloud's public URL."`
	Tags      []string       `json:"tags" doc:"The elements that a feed needs in order to advertise this cloud."`
	Plugin    string         `json:"plugin" doc:"Where to download the WordPress plugin, set up for this cloud."`
	Ping      []address      `json:"ping" doc:"Where publishers say that a feed has changed."`
	Subscribe []address      `json:"subscribe" doc:"Where readers ask to be told."`
	Changes   []recentChange `json:"changes" doc:"The latest to listed feeds, newest first."`
	Cursor    int64          `json:"cursor,string" doc:"From which /events goes on, as since."`
}

// TickerLength returns how many recent changes the page shows.
func (installation) TickerLength() int { return maxRecentChanges }

// SelfTag returns the feed's self link, which is the one tag that the cloud can't fill in.
func (installation) SelfTag() string { return selfTag() }

func selfTag() string { return client.LinkTag("self", "YOUR_FEED") }

type recentChange struct {
	URL  string    `json:"url"`
	Time time.Time `json:"time"`
}

func newRecentChange(e cloud.Event) recentChange {
	return recentChange{URL: e.URL, Time: e.At.UTC()}
}

// Short returns the URL without its scheme.
func (c recentChange) Short() string {
	_, rest, _ := strings.Cut(c.URL, "://")
	return rest
}

type address struct {
	Protocol string `json:"protocol"`
	URL      string `json:"url"`
	Takes    string `json:"takes" doc:"What to send there."`
}

func (h *Handler) homePage() page {
	return page{
		path:      "/",
		apiPath:   "/api/cloud",
		templates: []string{"home.html"},
		get:       newAction(h.installation, "This cloud's tags and addresses"),
	}
}

func (h *Handler) installation(r request) (installation, error) {
	events, cursor, err := h.core.Events.Recent(r.context(), nil, maxRecentChanges)
	if err != nil {
		return installation{}, err
	}
	base := h.config.PublicURL
	return installation{
		URL:       base,
		Tags:      client.Tags(base, h.config.CloudPort),
		Plugin:    base + pluginPath,
		Ping:      pingAddresses(base),
		Subscribe: subscribeAddresses(base),
		Changes:   convertAll(events, newRecentChange),
		Cursor:    cursor,
	}, nil
}

func pingAddresses(base string) []address {
	return []address{
		{Protocol: "rssCloud, REST", URL: base + "/ping", Takes: "POST url"},
		{Protocol: "rssCloud, XML-RPC", URL: base + "/RPC2", Takes: "rssCloud.ping"},
		{Protocol: "rssCloud, SOAP", URL: base + "/soap", Takes: "ping"},
		{Protocol: "WebSub, PuSH", URL: base + "/websub", Takes: "POST hub.mode=publish, hub.url"},
		{Protocol: "A feed hosted here", URL: base + "/hosted/NAME", Takes: "PUT the feed, with a token from the operator"},
		{Protocol: "Weblog ping, XML-RPC", URL: base + "/RPC2", Takes: "weblogUpdates.ping, .extendedPing"},
		{Protocol: "Weblog ping, REST", URL: base + "/pingSiteForm", Takes: "name, url"},
		{Protocol: "Weblog ping, SOAP", URL: base + "/weblogUpdates", Takes: "ping"},
	}
}

func subscribeAddresses(base string) []address {
	return []address{
		{Protocol: "rssCloud, REST", URL: base + "/pleaseNotify", Takes: "POST domain, port, path, protocol, url1"},
		{Protocol: "rssCloud, XML-RPC", URL: base + "/RPC2", Takes: "rssCloud.pleaseNotify"},
		{Protocol: "rssCloud, SOAP", URL: base + "/soap", Takes: "pleaseNotify; the WSDL is at ?wsdl"},
		{Protocol: "WebSub, PuSH", URL: base + "/websub", Takes: "POST hub.mode=subscribe, hub.topic, hub.callback"},
		{Protocol: "Server-Sent Events", URL: base + "/events", Takes: "url; also /poll, /ws, /stream.txt, /atom-stream.xml, /changes.rss"},
		{Protocol: "Many feeds to stream", URL: base + "/lists", Takes: "POST OPML, or one URL a line"},
		{Protocol: "Recent weblogs", URL: base + "/changes.xml", Takes: "nothing"},
		{Protocol: "A feed's copy", URL: base + "/copy", Takes: "url"},
	}
}

func (h *Handler) servePlugin(w http.ResponseWriter, _ inbound.Call) error {
	w.Header().Set("Content-Disposition", "attachment; filename="+wordpress.Filename)
	inbound.Reply(w, http.StatusOK, inbound.Text, wordpress.Plugin(h.config.PublicURL, h.config.CloudPort))
	return nil
}
