package entry

import (
	"strings"
	"testing"
	"time"

	"rsscloud/discovery/feed"
)

func TestDatesAsPeopleSpellThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2024-03-05T14:07:00Z": {
			"Tue, 05 Mar 2024 14:07:00 GMT", "Tue, 5 Mar 24 09:07 EST", "tuesday, 5 MARCH 2024 15:07:00 +01:00",
			"Fri, 05 Mar 2024 06:07:00 -0800 (PST)", "March 5th, 2024 at 2:07 p.m.", "Tue Mar  5 15:07:00 CET 2024",
			"Tue Mar 05 2024 19:37:00 GMT+0530", "2024-03-05 14:07", "2024-03-05T16:07+02", "2024/03/05 14:07:00 UT",
			"2024-03-05T09:07:00.000-0500", "Di, 05 Mär 2024 15:07:00 MEZ", "05.03.2024 14:07", "1709647620",
			"20240305T140700Z", "Tuesday, 05-Mar-24 14:07:00 Z", "2024-03-05t14:07:00z",
			"March 5, 2024 at 2:07\u202fPM", "5\u00a0Mar\u00a02024 09:07\u00a0\u22120500", "1709647620000", "20240305T150700+0100",
			"20240305140700", "Вт, 05 мар 2024 17:07:00 +0300", "Tue, 05 Mar 2024 21:07:00 WIB",
		},
		"2024-01-16T00:00:00Z": {"mar, 16 ene 2024", "2024-01-16", "16/01/2024", "1/16/2024", "Jan 16, 2024 12:00 AM"},
		"0001-01-01T00:00:00Z": {
			"", "yesterday", "01/02/2024", "31 Feb 2024", "0000-00-00 00:00:00", "Thu, 01 Jan 1970 00:00:00 +0000",
			"9999-12-31T23:00:00-05:00", "5 Mar 2024 99:00",
		},
	} {
		for _, text := range spellings {
			if got := parseDate(text).Format(time.RFC3339); got != want {
				t.Errorf("%q is %s, want %s", text, got, want)
			}
		}
	}
}

func TestZonesGiveTheTrueInstant(t *testing.T) {
	for zone, want := range map[string]string{
		"MEST": "10:00", "MET": "11:00", "ADT": "15:00", "CST": "18:00", "NOVT": "05:00", "МСК": "09:00", "Uhr MESZ": "10:00",
		"GMT+7": "05:00", "(UTC+05:45)": "06:15", "CEST+02:00": "10:00", "IST +0530": "06:30", "+0530 (IST)": "06:30",
		"Europe/Paris": "10:00", "America/Marigot": "16:00", "America/Argentina/Buenos_Aires": "15:00", "Etc/GMT+5": "17:00",
		"+01:00[Europe/Paris]": "11:00", "Australia/Sydney": "01:00", "EST5EDT": "16:00", "ET": "16:00", "Pacific Time": "19:00",
		"GMT+0700 (Novosibirsk Standard Time)": "05:00", "GMT-0930 (Marquesas Time)": "21:30",
		"GMT+0300 (Восточная Европа, летнее время)": "09:00", "GMT (Coordinated Universal Time)": "12:00",
		"(Novosibirsk Standard Time)": "05:00", "Central European Summer Time": "10:00", "CST (China Standard Time)": "04:00",
		"Uhr": "12:00", "(Sunday)": "12:00",
	} {
		text := "Sun Oct 04 2026 12:00:00 " + zone
		if got := parseDate(text).Format("2006-01-02 15:04"); got != "2026-10-04 "+want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestZoneAndMonthMayStandAnywhere(t *testing.T) {
	want := time.Date(2026, 11, 4, 11, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"Wed Nov 4 12:00:00 2026 +0100", "Wed Nov 4 12:00:00 Europe/Paris 2026", "12:00 MET, 4 November 2026",
		"11:00, mercoledì 4 novembre 2026", "śr., 04 lis 2026 11:00:00 +0000", "4. marraskuuta 2026 11:00", "2026 年 11 月 4 日 11:00",
	} {
		if got := parseDate(text); !got.Equal(want) {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestBadDateGivesWayToFirstSeen(t *testing.T) {
	firstSeen := seen.Add(-time.Hour)
	r := NewReader(Head{URL: feedURL, Kind: feed.RSS, Shell: []byte(rss(""))}, seen)
	for _, text := range []string{
		"Sun, 04 Oct 2026 12:00:00 IST", "Sun, 04 Oct 2026 12:00:00 AST", "Sun, 04 Oct 2026 12:00:00 XYZ",
		"Sun, 04 Oct 2026 12:00:00 Mars/Olympus", "Sun, 04 Oct 2026 12:00:00 (Nowhere Standard Time)", "4 Oct 2026 12:00 M",
		"4 Oct 2026 12:00 +9900", "12:00 IST, 4 Oct 2026", "12:00 XYZ, 4 Oct 2026", "01/02/2026", "soon", strings.Repeat("x", 500),
	} {
		e := r.Parse([]byte("<item><pubDate>" + text + "</pubDate></item>"))
		if quoted := text[:min(len(text), 100)]; !e.Published.IsZero() || e.BadDate != quoted {
			t.Errorf("%q is %s, and is quoted as %q", text, e.Published, e.BadDate)
		}
		r.Complete(&e, Label{FirstSeen: firstSeen})
		if !e.Published.Equal(firstSeen) || !e.Updated.Equal(firstSeen) {
			t.Errorf("%q: published at %s and updated at %s, want %s", text, e.Published, e.Updated, firstSeen)
		}
	}
}

func TestGoodDateMakesUpForBadOne(t *testing.T) {
	e := normalise(rss("<item><pubDate>soon</pubDate><dc:date>2026-10-04</dc:date></item>")).Entries[0]
	if e.BadDate != "" || e.Published.Format(time.DateOnly) != "2026-10-04" {
		t.Errorf("got %s, and the bad date %q", e.Published, e.BadDate)
	}
}
