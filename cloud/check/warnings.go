package check

import (
	"fmt"
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/discovery/feed"
	"rsscloud/discovery/memory"
)

const (
	dateWarning = "an entry's date is unreadable or ambiguous, so the time when it was first seen is used: "
	// maxWarning bounds a warning, which quotes what strangers wrote.
	maxWarning = 1024
)

func isDateWarning(warning string) bool { return strings.HasPrefix(warning, dateWarning) }

func (d *Draft) warn(warning string) {
	if warning != "" {
		d.Warnings = append(d.Warnings, cloud.Clip(strings.ReplaceAll(warning, "\n", " "), maxWarning))
	}
}

// warnOfDocument replaces the warnings about the document as a whole. wantsFeed says that a page is not what was expected.
func (d *Draft) warnOfDocument(wantsFeed bool) {
	d.Warnings = slices.DeleteFunc(slices.Clone(d.Warnings), func(w string) bool { return !isDateWarning(w) })
	switch {
	case d.Document.Kind != feed.None:
		d.warn(feed.CharsetWarning(d.Download.Buffer.Bytes, d.Download.ContentType))
	case wantsFeed:
		d.warn(notFeedWarning(discovery.ReadPage(d.Download.Source()).Feeds))
	}
	if len(d.Document.Entries) == feed.MaxEntries {
		d.warn(fmt.Sprintf("only its first %d entries are read", feed.MaxEntries))
	}
	slices.Sort(d.Warnings)
}

func notFeedWarning(links []string) string {
	const notFeed = "it is not a feed"
	links = slices.DeleteFunc(links, cloud.HasLogin) // A relative link has the page's login.
	if len(links) == 0 {
		return notFeed
	}
	return notFeed + ", but it links to " + strings.Join(links[:min(len(links), maxPageFeeds)], " and ")
}

// warnOfDates replaces the warning about dates, if there is any news to judge by.
func (d *Draft) warnOfDates(news []memory.News) {
	if len(news) == 0 {
		return
	}
	d.Warnings = slices.DeleteFunc(d.Warnings, isDateWarning)
	if i := slices.IndexFunc(news, func(n memory.News) bool { return n.BadDate != "" }); i >= 0 {
		d.warn(fmt.Sprintf("%s%q", dateWarning, news[i].BadDate))
	}
	slices.Sort(d.Warnings)
}
