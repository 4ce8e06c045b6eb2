package diagnose

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"rsscloud/discovery"
	"rsscloud/discovery/feed"
	"rsscloud/transports/client"
)

const (
	inChannel    = "in <channel>"
	inPlaceOfTag = "in place of the <cloud> tag"
)

func (d *diagnosis) checkTags() {
	before := len(d.findings)
	missing := Warning // the other family of readers is still told
	if len(d.feed.Services()) == 0 {
		missing = Fault
	}
	hasTag := slices.ContainsFunc(d.feed.Clouds, func(c discovery.Cloud) bool { return c.Tag != nil })
	switch {
	case d.feed.Kind != feed.RSS || hasTag: // <cloud> belongs to RSS
	case len(d.feed.Clouds) == 0:
		d.add(missing, Tags, fix(inChannel, d.suggestedTags()...), "It names no cloud, so rssCloud readers must poll.")
	default:
		d.add(Warning, Tags, fix(inChannel, cloudTags(d.feed.Clouds[0].URL)[0]), "It has <source:cloud> but no <cloud>, and River5 reads only that.")
	}
	for _, c := range d.feed.Clouds {
		if c.Tag != nil {
			d.checkCloudTag(c)
		}
	}
	if len(d.feed.Hubs) == 0 {
		d.add(missing, Tags, d.linkFix("hub", d.Suggest+"/websub"), "It names no hub, so WebSub readers must poll.")
	}
	if len(d.findings) == before {
		d.add(OK, Tags, nil, "It names %s.", map[bool]string{true: "a cloud and a hub", false: "a hub"}[len(d.feed.Clouds) > 0])
	}
}

func (d *diagnosis) checkCloudTag(c discovery.Cloud) {
	switch {
	case c.Err != nil:
		d.add(Fault, Tags, fix(inPlaceOfTag, cloudTags(d.meant(*c.Tag))...), "Readers can't register: %v.", c.Err)
	case strings.HasPrefix(c.URL, "https:"):
		d.add(Fault, Tags, fix(inPlaceOfTag+", once the cloud answers on port 80", client.CloudTag(client.ServiceOf(c)), sourceTag(c)),
			"<cloud> names a port that needs TLS (%s). River5 can't use it: it registers over plain HTTP whatever the port.", cmp.Or(c.Tag.Port, "443"))
	case c.Protocol != discovery.REST && c.Procedure == "":
		s := client.ServiceOf(c)
		s.Procedure = map[discovery.Protocol]string{discovery.XMLRPC: "rssCloud.pleaseNotify", discovery.SOAP: "pleaseNotify"}[c.Protocol]
		d.add(Fault, Tags, fix(inPlaceOfTag, client.CloudTag(s)), "<cloud> says %s, but names no registerProcedure to call.", c.Protocol)
	case c.Protocol != discovery.REST:
		d.add(Warning, Tags, fix(inPlaceOfTag+", if the cloud has /pleaseNotify", cloudTags(formURL(c))[0]),
			"<cloud> says %s, and River5, FeedLand and FreshRSS register only by http-post.", c.Protocol)
	case !strings.HasPrefix(c.Tag.Path, "/"):
		d.add(Fault, Tags, fix(inPlaceOfTag, cloudTags(c.URL)[0]), "<cloud>'s path does not start with a slash, and River5 adds none.")
	}
}

func sourceTag(c discovery.Cloud) string { return client.SourceCloudTag(formURL(c)) }

// formURL is where a cloud takes form posts, or usually would.
func formURL(c discovery.Cloud) string {
	if c.Protocol == discovery.REST {
		return c.URL
	}
	return beside(c.URL, "pleaseNotify")
}

func beside(base, ref string) string {
	u, err := url.Parse(base)
	if err == nil {
		u, err = u.Parse(ref)
	}
	if err != nil {
		return base
	}
	return u.String()
}

// meant returns the registration URL that an unusable tag most likely stands for. The usual slip is a whole URL, or a
// host with its port, in domain.
func (d *diagnosis) meant(tag feed.Cloud) string {
	written := tag.Domain
	if !strings.Contains(written, "://") {
		written = "http://" + written
	}
	u, err := url.Parse(written)
	if err != nil || u.Hostname() == "" {
		return d.Suggest + "/pleaseNotify"
	}
	origin := u.Scheme + "://" + u.Host
	if withPort := origin + ":" + tag.Port; u.Port() == "" && client.SameURL(withPort, withPort) && tag.Port != "" {
		origin = withPort
	}
	return origin + "/" + cmp.Or(strings.TrimPrefix(tag.Path, "/"), "pleaseNotify")
}

func (d *diagnosis) suggestedTags() []string {
	return client.CloudTags(d.Suggest+"/pleaseNotify", d.SuggestPort)
}

func cloudTags(url string) []string { return client.CloudTags(url, 0) }

// linkFix writes a hub or self link in the form that the resource takes.
func (d *diagnosis) linkFix(rel, url string) *Fix {
	// A link in a header hides the one in the body, so that is where it must be put right.
	if d.feed.Kind == feed.None || discovery.HeaderLink(d.feed.Links, rel) != "" {
		return headerFix("Link: <" + strings.NewReplacer("<", "%3C", ">", "%3E", " ", "%20").Replace(url) + `>; rel="` + rel + `"`)
	}
	switch d.feed.Kind {
	case feed.RSS:
		return fix(inChannel, client.LinkTag(rel, url))
	case feed.Atom:
		return fix("in <feed>", client.LinkTag(rel, url))
	default:
		quoted, _ := json.Marshal(url) // a string always encodes
		line := `"feed_url": ` + string(quoted) + ","
		if rel == "hub" {
			line = `"hubs": [{"type": "WebSub", "url": ` + string(quoted) + "}],"
		}
		return fix("in the top-level object", line)
	}
}

// checkSelf tests the URL that WebSub readers subscribe to, and that a hub therefore reads.
func (d *diagnosis) checkSelf(ctx context.Context) {
	self, right := d.feed.Self, d.linkFix("self", d.feed.URL)
	wrong := Warning
	if len(d.feed.Hubs) > 0 {
		wrong = Fault
	}
	if self == "" {
		d.add(wrong, SelfLink, right, "It has no self link, which WebSub readers need in order to subscribe.")
		return
	}
	if client.SameURL(self, d.feed.URL) {
		d.add(OK, SelfLink, nil, "Its self link is its own URL.")
		return
	}
	right.Where += ", in place of the self link"
	other, err := d.Client.Fetch(ctx, self, nil)
	switch {
	case err != nil:
		d.add(wrong, SelfLink, right, "Its self link, %s, can't be read: %v.", self, err)
	case !client.SameURL(other.URL, d.feed.URL) && !sameEntries(other, d.feed.Resource):
		d.add(wrong, SelfLink, right, "Its self link, %s, serves something else.", self)
	default:
		d.add(Warning, SelfLink, right, "Its self link, %s, is another URL for it. Readers may subscribe to either, so ping both.", self)
	}
}

// sameEntries ignores the feed's own elements, which often repeat the URL that was asked for.
func sameEntries(a, b client.Resource) bool {
	x, y := feed.Scan(a.Body, a.ContentType), feed.Scan(b.Body, b.ContentType)
	return x.Kind == y.Kind && (x.Kind != feed.None || x.Digest == y.Digest) &&
		slices.EqualFunc(x.Entries, y.Entries, func(e, f feed.Entry) bool { return e.ID == f.ID })
}
