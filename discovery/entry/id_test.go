package entry

import "testing"

func TestDerivedIDsSurviveEditsAndTellEntriesApart(t *testing.T) {
	const date = "<pubDate>5 Mar 2024</pubDate>"
	seenIDs := map[string]bool{}
	for _, item := range []string{
		"<guid>1</guid>", "<guid>2</guid>", "<link>/one</link>", `<enclosure url="a.mp3"/>`,
		"<link>https://ann.example/</link><title>One</title>" + date, "<link>https://ann.example/</link><title>Two</title>" + date,
	} {
		id := func(text string) string {
			return normalise(rss("<item>" + item + "<description>" + text + "</description></item>")).Entries[0].ID
		}
		draftID := id("draft")
		if editedID := id("edited"); editedID != draftID {
			t.Errorf("%s: an edit changed the id from %s to %s", item, draftID, editedID)
		}
		if seenIDs[draftID] {
			t.Errorf("%s: another item also has the id %s", item, draftID)
		}
		seenIDs[draftID] = true
	}
}

// Subscribers have stored these ids, which an earlier version derived.
func TestDerivedIDsStayWhatTheyWere(t *testing.T) {
	for _, c := range []struct{ item, want string }{
		{`<title>One</title><pubDate>Sun, 04 Oct 2026 12:00:00 MEST</pubDate>`, "urn:uuid:32c161a2-4ee1-89e6-872a-057d41eece00"},
		{`<title>One</title><pubDate>Sun, 04 Oct 2026 12:00:00 IST</pubDate>`, "urn:uuid:32c161a2-4ee1-89e6-872a-057d41eece00"},
		{`<title>One</title><pubDate>Sun, 04 Oct 2026 12:00:00 EST</pubDate>`, "urn:uuid:1ac9661b-c9a6-870a-ae52-2877fd1ed521"},
		{`<title>One</title><pubDate>Sun, 04 Oct 2026 12:00:00 Europe/Paris</pubDate>`, "urn:uuid:32c161a2-4ee1-89e6-872a-057d41eece00"},
		{`<title>One</title><pubDate>Sun, 04 Oct 2026 12:00:00 GMT+0700 (Novosibirsk Standard Time)</pubDate>`, "urn:uuid:ef072ea4-2889-8f9e-80f8-678408d5c324"},
		{`<title>One</title><pubDate>04 paź 2026 12:00</pubDate>`, "urn:uuid:07a9664f-80b1-8aee-b839-5e4a1c3ec9d9"},
		{`<description>&lt;img src="a.jpg"></description>`, "urn:uuid:3e28eb10-3dd9-8043-a22b-f58dcfedcabd"},
		{`<media:content url="a.mp4"/><enclosure url="a.mp3"/>`, "urn:uuid:7e491b0b-8afa-8146-afcc-8840f54a5b46"},
		{`<link>one</link>`, "https://ann.example/blog/one"},
	} {
		for _, finalURL := range []string{"", "https://mirror.example/feed"} {
			got := normaliseFrom(feedURL, finalURL, rss("<item>"+c.item+"</item>")).Entries[0].ID
			if got != c.want {
				t.Errorf("%s from %q has the id %s, want %s", c.item, finalURL, got, c.want)
			}
		}
	}
}
