package entry

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"rsscloud/discovery/feed"
)

func detailsOf(e *Entry) []string {
	var details []string
	add := func(detail string) { details = append(details, detail) }
	e.EachDetail(add, add)
	return details
}

// eachField gives every slice in v an element and every pointer a target. It then changes each field in turn, by way of
// change, so that visit can compare the entry before and after.
func eachField(t *testing.T, v reflect.Value, path string, visit func(path string, isText bool, change func())) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		eachField(t, v.Elem(), path, visit)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		eachField(t, v.Index(0), path, visit)
	case reflect.String:
		visit(path, true, func() { v.SetString("x" + path) })
	case reflect.Bool:
		visit(path, false, func() { v.SetBool(true) })
	case reflect.Int64:
		visit(path, false, func() { v.SetInt(7) })
	case reflect.Float64:
		visit(path, false, func() { v.SetFloat(7.5) })
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			visit(path, false, func() { v.Set(reflect.ValueOf(seen)) })
			return
		}
		for i := range v.NumField() {
			eachField(t, v.Field(i), strings.TrimPrefix(path+"."+v.Type().Field(i).Name, "."), visit)
		}
	default:
		t.Fatalf("%s has a type that this test does not know", path)
	}
}

func TestNoFieldIsForgotten(t *testing.T) {
	// Each view of an entry must show a change in every field but these.
	var f Feed
	views := []struct {
		name, except string
		onlyTexts    bool
		show         func(e *Entry) string
	}{{
		name: "EachDetail",
		except: `ID IRI GUID DerivedID Change Truncated BadDate Title Link Summary Content Base Language Published Updated
			Enclosures.Type Enclosures.Length Source.URL Source.ID Source.Link Source.Updated`,
		show: func(e *Entry) string { return strings.Join(detailsOf(e), "\n") },
	}, {
		name:      "SizeOf",
		except:    "IRI DerivedID Change BadDate Language", // These are short.
		onlyTexts: true,
		show:      func(e *Entry) string { return fmt.Sprint(f.SizeOf(e)) },
	}, {
		name:   "Atom",
		except: "GUID DerivedID Change BadDate Links.Rel", // A link is not written until it has a URL.
		show:   func(e *Entry) string { return string(AppendAtom(nil, f, *e)) },
	}, {
		name:   "Superfeedr's JSON",
		except: "IRI GUID DerivedID BadDate Base Links.Rel",
		show: func(e *Entry) string {
			return string(AppendSuperfeedrJSON(nil, &Feed{Entries: []Entry{*e}}, Status{}))
		},
	}}
	for _, view := range views {
		var e Entry
		eachField(t, reflect.ValueOf(&e).Elem(), "", func(path string, isText bool, change func()) {
			before := view.show(&e)
			change()
			isExempt := slices.Contains(strings.Fields(view.except), path) || (view.onlyTexts && !isText)
			if !isExempt && view.show(&e) == before {
				t.Errorf("%s leaves out %s", view.name, path)
			}
		})
	}
}

func TestCountersAreNotRead(t *testing.T) {
	const item = `<item><guid>1</guid><comments>N</comments><slash:comments>N</slash:comments><thr:total>N</thr:total><yt:statistics viewCount="N"/>
<atom:link rel="replies" href="/replies" thr:count="N" title="N Comments"/><media:statistics views="N"/>
<media:group><media:community><media:starRating count="N"/><media:tags>sea:N</media:tags></media:community></media:group>
<media:content url="/a"><media:community><media:statistics views="N"/></media:community></media:content></item>`
	before := normalise(rss(strings.ReplaceAll(item, "N", "1")))
	after := normalise(rss(strings.ReplaceAll(item, "N", "2")))
	if diff := cmp.Diff(before, after); diff != "" {
		t.Error(diff)
	}
}

func TestFirstCommentIsNoEdit(t *testing.T) {
	f := normalise(rss("<item><comments>/1#respond</comments></item><item><comments>/1#comments</comments></item>"))
	if diff := cmp.Diff(detailsOf(&f.Entries[0]), detailsOf(&f.Entries[1])); diff != "" {
		t.Error(diff)
	}
}

func TestLiveItemIsReadAndWritten(t *testing.T) {
	shell := `<rss xmlns:p="https://podcastindex.org/namespace/1.0"><channel><title>Ann</title></channel></rss>`
	f := readAll(Head{URL: feedURL, Kind: feed.RSS, Shell: []byte(shell)}, [][]byte{[]byte(
		`<p:liveItem status="LIVE" start="2027-01-02T03:00:00.000-0600" end="2027-01-02T10:00:00Z"><guid>urn:show:1</guid>
<title>Regatta</title><enclosure url="/stream"/><p:contentLink href="/watch">Watch</p:contentLink></p:liveItem>`)})
	want := Entry{
		ID:         "urn:show:1",
		Title:      "Regatta",
		Updated:    seen,
		Enclosures: []Enclosure{{URL: "https://ann.example/stream"}},
		Links:      []Link{{Rel: "related", URL: "https://ann.example/watch", Title: "Watch"}},
		Live:       &Live{Status: "live", Start: seen, End: seen.Add(time.Hour)},
	}
	if diff := cmp.Diff(want, f.Entries[0]); diff != "" {
		t.Error(diff)
	}

	want.Truncated = true
	want.Authors = []Person{{Name: "Ann"}}
	if diff := cmp.Diff(want, normalise(string(AppendAtom(nil, f, want))).Entries[0]); diff != "" {
		t.Errorf("read back from Atom:\n%s", diff)
	}
}

func TestDurationsAsPublishersWriteThem(t *testing.T) {
	for want, spellings := range map[int64][]string{
		3723: {"3723", "3722.6", "62:03", "1:02:03", "01:02:03.2", "1:2:3", "PT1H2M3S", "1 hr 2 mins 3 secs"},
		0:    {"", "long", "-5", "-5m", "1:2:3:4", "1e9", "NaN", "99999999999999999999"},
	} {
		for _, text := range spellings {
			if got := parseDuration(text); got != want {
				t.Errorf("%q is %d seconds, want %d", text, got, want)
			}
		}
	}
}
