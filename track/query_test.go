package track_test

import (
	"errors"
	"strings"
	"testing"

	"rsscloud/discovery/entry"
	"rsscloud/track"
)

func newQuery(t testing.TB, p track.Parameters) *track.Query {
	t.Helper()
	q, err := track.New(p)
	if err != nil {
		t.Fatalf("%+v: %v", p, err)
	}
	return q
}

// matches reports whether q matches text. It fails the test if an Index that holds q gives another answer.
func matches(t *testing.T, q *track.Query, text *track.Text) bool {
	t.Helper()
	var x track.Index[int]
	x.Add(1, q)
	direct := q.Matches(text)
	if indexed := len(x.Match(nil, text)) == 1; indexed != direct {
		t.Errorf("%s: the index says %t, and the query %t", q, indexed, direct)
	}
	return direct
}

func sampleText() *track.Text {
	return track.Read(&entry.Feed{URL: "https://feeds.example.net/harbour", Language: "en-GB"}, &entry.Entry{
		Title: "Spring tide stops the Ferry", Link: "https://www.news.example.org/2027/tide", Categories: []string{"Shipping"},
		Summary: "Harbour notes",
		Content: `<p class="barge">The STRASSE was <b>fl</b>ooded</p><p>caf&eacute; e-mail C++ ΟΔΟΣ Hafen&shy;meister ｗｉｄｅ ﬁsh 🚢</p>
			<script>secret()</script><!-- hidden --><a href="http://www.Bücher.example/a_(b)/#top">books</a> <a href="../map">map</a>
			<p>東京タワーへ行く。都市 서울에서 ภาษาไทยง่าย Brand™</p>`,
	})
}

func TestQueriesMatchWhatTheSyntaxSays(t *testing.T) {
	text := sampleText()
	for want, all := range map[bool][]string{
		true: {
			"", "tide ferry", "tide +ferry", "TIDE -barge", "tide (ferry | barge)", "barge canal | tide", "-barge", "-(tide barge)",
			`"Spring tide"`, `“Spring  tide”`, `-"spring tide"`, "spring-tide", "shipping", "harbour", "straße", "flooded", "CAFÉ", "cafe\u0301",
			"e-mail", "mail", "c++", "οδος", "hafenmeister", "wide", "fish", "🚢", "brand", "(tide | barge) porn:ok bozo:ok",
			"東京", "タワー", "ﾀﾜｰ", "行く。都市", "서울", "ไทย",
			"site:example.org", "site:NEWS.example.org", "site:https://example.net/", "-site:ample.org",
			"link:bücher.example", "link:https://xn--bcher-kva.example/a_%28b%29", "link:news.example.org/map",
			"language:en", "language:EN-us", "-language:fr",
		},
		false: {
			"barge", "tide -ferry", "tid", "tide barge | canal", "-(tide | barge)", `"spring tide"`, `"ferry"`, "tide-spring", "ferry-shipping",
			"secret", "hidden", "class", "floodedcafé", "cafe", "c", "c#", "京都", "く都", "site:other.example.org", "site:bücher.example",
			"link:example.net", "link:bücher.example/a", "language:fr", "-language:en",
		},
	} {
		for _, terms := range all {
			if got := matches(t, newQuery(t, track.Parameters{Terms: terms}), text); got != want {
				t.Errorf("%s: got %t, want %t", terms, got, want)
			}
		}
	}
}

func TestUnknownLanguageFailsBothForms(t *testing.T) {
	text := track.Read(&entry.Feed{}, &entry.Entry{Title: "tide"})
	for _, terms := range []string{"language:fr", "-language:fr", "-(language:fr | barge)"} {
		if matches(t, newQuery(t, track.Parameters{Terms: terms}), text) {
			t.Errorf("%s matched", terms)
		}
	}
}

func TestRadiusIsMeasuredAlongTheSurface(t *testing.T) {
	for _, c := range []struct {
		lat, lon    string
		short, long string // a radius that just misses the point, and one that just reaches it
		point       entry.Point
	}{
		{"53.55", "9.99", "254", "257", entry.Point{Lat: 52.52, Lon: 13.405}}, // Hamburg to Berlin
		{"0", "179.9", "22", "23", entry.Point{Lon: -179.9}},
		{"89.9", "0", "22", "23", entry.Point{Lat: 89.9, Lon: 180}},
		{"0", "0", "20000", "20016", entry.Point{Lon: 180}},
	} {
		text := track.Read(&entry.Feed{}, &entry.Entry{Point: &c.point})
		short := newQuery(t, track.Parameters{Lat: c.lat, Lon: c.lon, Within: c.short})
		long := newQuery(t, track.Parameters{Lat: c.lat, Lon: c.lon, Within: c.long})
		if matches(t, short, text) {
			t.Errorf("%+v: the short radius reaches the point", c)
		}
		if !matches(t, long, text) {
			t.Errorf("%+v: the long radius misses the point", c)
		}
		if matches(t, long, sampleText()) {
			t.Errorf("%+v: an entry without a point matches", c)
		}
	}
}

func TestSpellingsShareACanonicalForm(t *testing.T) {
	for raw, want := range map[string]string{
		"":                                     "query=",
		"query=%EF%BB%BF+Tide++%2Bferry+tide":  "query=ferry+tide",
		"QUERY=((tide))+(b|a)&format=atom":     "query=%28a+%7C+b%29+tide",
		"query=-(a|b)+z":                       "query=z+-a+-b",
		"query=site:WWW.Example.org./+porn:ok": "query=site%3Aexample.org",
		"within=25.0&lon=-0.0&lat=53.550":      "query=&lat=53.55&lon=0&within=25",
	} {
		if q, err := track.Decode(raw); err != nil || q.Encode() != want {
			t.Errorf("%s: got %v, %v, want %s", raw, q, err, want)
		}
	}
}

func TestErrorsPointAtThePlace(t *testing.T) {
	for terms, want := range map[string]string{
		"tide (ferry | barge":     "character 6, where a bracket opens that is never closed: tide ▶(ferry | barge",
		"marée)":                  "character 6, where a bracket closes that was never opened: marée▶)",
		`a "b`:                    `never closed: a ▶"b`,
		"a | | b":                 "a term is missing: a | ▶| b",
		"a |":                     "a term is missing: a |▶",
		"a - b":                   "a term is missing: a -▶ b",
		"a ()":                    "a term is missing: a (▶)",
		"a OR b":                  "or quote the word: a ▶OR b",
		"a &":                     "no letter or digit: a ▶&",
		`""`:                      "has no word",
		"site: a.org":             "such as example.org: site:▶ a.org",
		"site:a.org/b":            "site:▶a.org/b",
		"link:":                   "link:▶",
		"language:french":         "such as fr: language:▶french",
		"popularity:>2":           "does not rank feeds",
		"a | porn:ok":             "a | ▶porn:ok",
		"caf\xe9":                 "character 4, where it is not UTF-8",
		"a\n\x00":                 "control character: a ▶ ",
		strings.Repeat("(", 9):    "character 9, where brackets pass the limit of 8",
		strings.Repeat("a ", 33):  "character 65, where it passes the limit of 32 terms",
		strings.Repeat("é", 1000): "character 513, where it passes the limit of 1024 bytes",
	} {
		_, err := track.New(track.Parameters{Terms: terms})
		_, isSyntaxError := errors.AsType[*track.SyntaxError](err)
		if !isSyntaxError || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", terms, err, want)
		}
	}
}

func TestBadParametersAreRefused(t *testing.T) {
	for raw, want := range map[string]string{
		"q=tide":                 `"q" is not a parameter`,
		"query=a&query=b":        "twice",
		"query=%zz":              "not URL-encoded",
		"format=json":            "beside hub.topic",
		"lat=1&lon=2":            "within is missing",
		"lat=91&lon=0&within=1":  "lat must be",
		"lat=0&lon=NaN&within=1": "lon must be",
		"lat=0&lon=0&within=0":   "within must be",
	} {
		if _, err := track.Decode(raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", raw, err, want)
		}
	}
}

func FuzzQuery(f *testing.F) {
	for _, terms := range []string{`tide -(ferry | "Spring tide") site:example.org`, "link:a.org/b?c -language:fr | 東京 İ c++", "((a"} {
		f.Add(terms, "<p>Spring tide, <a href='//a.org/b?c'>東京</a>")
	}
	f.Fuzz(func(t *testing.T, terms, content string) {
		q, err := track.New(track.Parameters{Terms: terms})
		if err != nil {
			if message := err.Error(); strings.ContainsAny(message, "\r\n") || !strings.Contains(message, "▶") {
				t.Fatalf("the error is %q", message)
			}
			return
		}
		again, err := track.Decode(q.Encode())
		if err != nil || again.Encode() != q.Encode() {
			t.Fatalf("%q became %q, and then %q, %v", terms, q, again, err)
		}
		for _, content := range []string{content, terms} {
			text := track.Read(&entry.Feed{URL: "https://example.org/"}, &entry.Entry{Content: content})
			if matches(t, q, text) != matches(t, again, text) {
				t.Fatalf("%q and its canonical form %q disagree", terms, q)
			}
		}
	})
}
