package diagnose

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/discovery/feed"
	"rsscloud/transports/client"
)

const (
	inChannel    = "in <channel>"
	inPlaceOfTag = "in place of the <cloud> tag"
)

func (d *diagnosis) checkTags() {
	findingsBefore := len(d.findings)
	// A feed that lacks only a cloud or only a hub still reaches the readers of the other.
	levelIfMissing := Warning
	if len(d.feed.Services()) == 0 {
		levelIfMissing = Fault
	}
	hasCloudTag := slices.ContainsFunc(d.feed.Clouds, func(c discovery.Cloud) bool { return c.Tag != nil })
	if d.feed.Kind == feed.RSS && !hasCloudTag { // Only RSS has a <cloud> element.
		if len(d.feed.Clouds) == 0 {
			fix := newFix(inChannel, d.suggestedTags()...)
			d.add(levelIfMissing, Tags, fix, "It names no cloud, so rssCloud readers must poll.")
		} else {
			fix := newFix(inChannel, restCloudTag(d.feed.Clouds[0].URL))
			d.add(Warning, Tags, fix, "It has <source:cloud> but no <cloud>, and River5 reads only that.")
		}
	}
	for _, c := range d.feed.Clouds {
		if c.Tag != nil {
			d.checkCloudTag(c)
		}
	}
	if len(d.feed.Hubs) == 0 {
		fix := d.linkFix("hub", d.Suggest+"/websub")
		d.add(levelIfMissing, Tags, fix, "It names no hub, so WebSub readers must poll.")
	}
	if len(d.findings) > findingsBefore {
		return
	}
	if len(d.feed.Clouds) > 0 {
		d.add(OK, Tags, nil, "It names a cloud and a hub.")
	} else {
		d.add(OK, Tags, nil, "It names a hub.")
	}
}

var usualRegisterProcedure = map[discovery.Protocol]string{
	discovery.XMLRPC: "rssCloud.pleaseNotify",
	discovery.SOAP:   "pleaseNotify",
}

func (d *diagnosis) checkCloudTag(c discovery.Cloud) {
	service := client.ServiceOf(c)
	switch {
	case c.Err != nil:
		fix := newFix(inPlaceOfTag, client.CloudTags(d.intendedURL(*c.Tag), 0)...)
		d.add(Fault, Tags, fix, "Readers can't register: %v.", c.Err)
	case strings.HasPrefix(c.URL, "https:"):
		fix := newFix(inPlaceOfTag+", once the cloud answers on port 80", client.CloudTag(service), client.SourceCloudTag(restURL(c)))
		port := cmp.Or(c.Tag.Port, "443")
		d.add(Fault, Tags, fix, "<cloud> names a port that needs TLS (%s). River5 can't use it: it registers over plain HTTP whatever the port.", port)
	case c.Protocol != discovery.REST && c.Procedure == "":
		service.Procedure = usualRegisterProcedure[c.Protocol]
		fix := newFix(inPlaceOfTag, client.CloudTag(service))
		d.add(Fault, Tags, fix, "<cloud> says %s, but names no registerProcedure to call.", c.Protocol)
	case c.Protocol != discovery.REST:
		fix := newFix(inPlaceOfTag+", if the cloud has /pleaseNotify", restCloudTag(restURL(c)))
		d.add(Warning, Tags, fix, "<cloud> says %s, and River5, FeedLand and FreshRSS register only by http-post.", c.Protocol)
	case !strings.HasPrefix(c.Tag.Path, "/"):
		fix := newFix(inPlaceOfTag, restCloudTag(c.URL))
		d.add(Fault, Tags, fix, "<cloud>'s path does not start with a slash, and River5 adds none.")
	}
}

// restURL returns where a cloud takes registrations over REST. If the feed names another protocol, that is usually
// pleaseNotify in the same folder.
func restURL(c discovery.Cloud) string {
	if c.Protocol == discovery.REST {
		return c.URL
	}
	u, err := url.Parse(c.URL)
	if err != nil {
		return c.URL
	}
	return u.ResolveReference(&url.URL{Path: "pleaseNotify"}).String()
}

// intendedURL returns the registration URL that an unusable tag most likely stands for. The usual mistake is to put a
// whole URL, or a host with its port, in domain.
func (d *diagnosis) intendedURL(tag feed.Cloud) string {
	domain := tag.Domain
	if !strings.Contains(domain, "://") {
		domain = "http://" + domain
	}
	u, err := url.Parse(domain)
	if err != nil || u.Hostname() == "" {
		return d.Suggest + "/pleaseNotify"
	}
	origin := u.Scheme + "://" + u.Host
	if u.Port() == "" && tag.Port != "" {
		withPort := origin + ":" + tag.Port
		if _, err := cloud.ParseURL(withPort); err == nil {
			origin = withPort
		}
	}
	return origin + "/" + cmp.Or(strings.TrimPrefix(tag.Path, "/"), "pleaseNotify")
}

func (d *diagnosis) suggestedTags() []string {
	return client.CloudTags(d.Suggest+"/pleaseNotify", d.SuggestPort)
}

func restCloudTag(url string) string {
	return client.CloudTag(client.Service{URL: url, Protocol: client.REST})
}

// linkEscaper escapes only what would break a Link header, so that the rest of a URL stays as the publisher wrote it.
var linkEscaper = strings.NewReplacer("<", "%3C", ">", "%3E", " ", "%20")

// linkFix writes a hub or self link in the form that the resource takes.
func (d *diagnosis) linkFix(rel, url string) *Fix {
	// A link in a header hides the one in the body, so the fix must go in the header.
	if d.feed.Kind == feed.None || discovery.HeaderLink(d.feed.Links, rel) != "" {
		return headerFix("Link: <" + linkEscaper.Replace(url) + `>; rel="` + rel + `"`)
	}
	switch d.feed.Kind {
	case feed.RSS:
		return newFix(inChannel, client.LinkTag(rel, url))
	case feed.Atom:
		return newFix("in <feed>", client.LinkTag(rel, url))
	default:
		quoted, _ := json.Marshal(url) // A string always encodes.
		line := `"feed_url": ` + string(quoted) + ","
		if rel == "hub" {
			line = `"hubs": [{"type": "WebSub", "url": ` + string(quoted) + "}],"
		}
		return newFix("in the top-level object", line)
	}
}
