package diagnose

import (
	"context"
	"slices"

	"rsscloud/discovery/feed"
	"rsscloud/transports/client"
)

// checkSelf tests the URL that WebSub readers subscribe to, and that a hub therefore reads.
func (d *diagnosis) checkSelf(ctx context.Context) {
	self := d.feed.Self
	fix := d.linkFix("self", d.feed.URL)
	level := Warning
	if len(d.feed.Hubs) > 0 {
		level = Fault
	}
	if self == "" {
		d.add(level, SelfLink, fix, "It has no self link, which WebSub readers need in order to subscribe.")
		return
	}
	if client.SameURL(self, d.feed.URL) {
		d.add(OK, SelfLink, nil, "Its self link is its own URL.")
		return
	}
	fix.Where += ", in place of the self link"
	other, err := d.Client.Fetch(ctx, self, nil)
	switch {
	case err != nil:
		d.add(level, SelfLink, fix, "Its self link, %s, can't be read: %v.", self, err)
	case !client.SameURL(other.URL, d.feed.URL) && !sameEntries(other, d.feed.Resource):
		d.add(level, SelfLink, fix, "Its self link, %s, serves something else.", self)
	default:
		d.add(Warning, SelfLink, fix, "Its self link, %s, is another URL for it. Readers may subscribe to either, so ping both.", self)
	}
}

// sameEntries reports whether two feeds have the same entries. It ignores the feeds' own elements, which often repeat
// the URL that was asked for. Resources that are not feeds are compared whole.
func sameEntries(a, b client.Resource) bool {
	docA := feed.Scan(a.Body, a.ContentType)
	docB := feed.Scan(b.Body, b.ContentType)
	if docA.Kind != docB.Kind {
		return false
	}
	if docA.Kind == feed.None && docA.Digest != docB.Digest {
		return false
	}
	return slices.EqualFunc(docA.Entries, docB.Entries, func(e, f feed.Entry) bool { return e.ID == f.ID })
}
