package web

import (
	"net/http"
	"strings"
	"time"

	"rsscloud/internal/wordpress"
	"rsscloud/transports/client"
	"rsscloud/transports/internal/inbound"
)

const pluginPath = "/wordpress/" + wordpress.Filename

// An installation is how to use this cloud.
type installation struct {
	URL       string         `json:"url" doc:"The cloud's public URL."`
	Tags      []string       `json:"tags" doc:"The elements that a feed needs in order to advertise this cloud."`
	Plugin    string         `json:"plugin" doc:"Where to download the WordPress plugin, set up for this cloud."`
	Ping      []address      `json:"ping" doc:"Where publishers say that a feed has changed."`
	Subscribe []address      `json:"subscribe" doc:"Where readers ask to be told."`
	Changes   []recentChange `json:"changes" doc:"The latest to listed feeds, newest first."`
	Cursor    int64          `json:"cursor,string" doc:"From which /events goes on, as since."`
}

// TickerLength is how many changes are shown.
func (installation) TickerLength() int { return 5 }

type recentChange struct {
	URL  string    `json:"url"`
	Time time.Time `json:"time"`
}

// Short is the URL without its scheme.
func (c recentChange) Short() string {
	_, rest, _ := strings.Cut(c.URL, "://")
	return rest
}

type address struct {
	Protocol string `json:"protocol"`
	URL      string `json:"url"`
	Takes    string `json:"takes" doc:"What to send there."`
}

// SelfTag is the one tag that the cloud can't fill in.
func (installation) SelfTag() string { return client.LinkTag("self", "YOUR_FEED") }

func (h *Handler) homePage() page {
	return page{path: "/", api: "/api/cloud", template: "home.html", get: does(h.installation, "This cloud's tags and addresses")}
}

func (h *Handler) installation(r request) (installation, error) {
	base := h.config.PublicURL
	events, cursor, err := h.core.Log.Recent(r.context(), nil, installation{}.TickerLength())
	changes := make([]recentChange, len(events))
	for i, e := range events {
		changes[i] = recentChange{e.URL, e.At.UTC()}
	}
	return installation{
		URL: base, Tags: client.Tags(base, h.config.CloudPort), Plugin: base + pluginPath, Changes: changes, Cursor: cursor,
		Ping: []address{
			{"rssCloud, REST", base + "/ping", "POST url"},
			{"rssCloud, XML-RPC", base + "/RPC2", "rssCloud.ping"},
			{"rssCloud, SOAP", base + "/soap", "ping"},
			{"WebSub, PuSH", base + "/websub", "POST hub.mode=publish, hub.url"},
			{"A feed hosted here", base + "/hosted/NAME", "PUT the feed, with a token from the operator"},
			{"Weblog ping, XML-RPC", base + "/RPC2", "weblogUpdates.ping, .extendedPing"},
			{"Weblog ping, REST", base + "/pingSiteForm", "name, url"},
			{"Weblog ping, SOAP", base + "/weblogUpdates", "ping"},
		},
		Subscribe: []address{
			{"rssCloud, REST", base + "/pleaseNotify", "POST domain, port, path, protocol, url1"},
			{"rssCloud, XML-RPC", base + "/RPC2", "rssCloud.pleaseNotify"},
			{"rssCloud, SOAP", base + "/soap", "pleaseNotify; the WSDL is at ?wsdl"},
			{"WebSub, PuSH", base + "/websub", "POST hub.mode=subscribe, hub.topic, hub.callback"},
			{"Server-Sent Events", base + "/events", "url; also /poll, /ws, /stream.txt, /atom-stream.xml, /changes.rss"},
			{"Many feeds to stream", base + "/lists", "POST OPML, or one URL a line"},
			{"Recent weblogs", base + "/changes.xml", "nothing"},
			{"A feed's copy", base + "/copy", "url"},
		},
	}, err
}

func (h *Handler) servePlugin(w http.ResponseWriter, _ inbound.Call) error {
	w.Header().Set("Content-Disposition", "attachment; filename="+wordpress.Filename)
	inbound.Reply(w, http.StatusOK, inbound.Text, wordpress.Plugin(h.config.PublicURL, h.config.CloudPort))
	return nil
}
