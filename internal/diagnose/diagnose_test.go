package diagnose_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"rsscloud/internal/diagnose"
	"rsscloud/transports/client"
)

const (
	feedURL  = "https://blog.example/rss.xml?a=1&b=2"
	cloudTag = `<cloud domain="cloud.example" port="80" path="/pleaseNotify" registerProcedure="" protocol="http-post"/>`

	xmlrpcFault = `<methodResponse><fault><value><struct>
		<member><name>faultCode</name><value><int>4</int></value></member>
		<member><name>faultString</name><value><string>No resources specified.</string></value></member>
		</struct></value></fault></methodResponse>`
)

var (
	hubTag  = client.LinkTag("hub", "https://cloud.example/websub")
	selfTag = client.LinkTag("self", feedURL)
)

func rss(tags ...string) string {
	return "<rss><channel>" + strings.Join(tags, "") + "<item><guid>1</guid></item></channel></rss>"
}

// A fakeWeb is a transport that answers for a blog and a cloud, and opens no socket.
type fakeWeb struct {
	body   string
	header http.Header
}

func (web fakeWeb) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	switch r.URL.Hostname() + r.URL.Path {
	case "blog.example/rss.xml", "blog.example/twin.xml":
		w.Header().Set("Content-Type", "text/xml")
		for name, values := range web.header {
			w.Header()[name] = values
		}
		w.Body.WriteString(web.body)
	case "blog.example/":
		w.Body.WriteString("<html>Welcome</html>")
	case "cloud.example/pleaseNotify":
		w.Body.WriteString(`<notifyResult success="false" msg="No resources specified."/>`)
	case "cloud.example/RPC2":
		w.Body.WriteString(xmlrpcFault)
	case "cloud.example/websub":
		w.WriteHeader(http.StatusBadRequest)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	return w.Result(), nil
}

// problems returns the warnings and the faults.
func problems(t *testing.T, w fakeWeb) []diagnose.Finding {
	report := diagnose.Feed(t.Context(), feedURL, diagnose.Options{Client: client.Client{Transport: w}, Suggest: "https://cloud.example"})
	return slices.DeleteFunc(report.Findings, func(f diagnose.Finding) bool { return f.Level == diagnose.OK || f.Level == diagnose.Skipped })
}

func TestEachFaultIsFoundAndItsFixWorks(t *testing.T) {
	changed := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cloudTag) }
	for name, tc := range map[string]struct{ bad, rest, want string }{
		"no cloud":          {"", hubTag + selfTag, "warning tags"},
		"no hub":            {"", cloudTag + selfTag, "warning tags"},
		"no self":           {"", cloudTag + hubTag, "fault self"},
		"port 443":          {changed("80", "443"), hubTag + selfTag, "fault tags"},
		"URL as domain":     {changed(`"cloud.example"`, `"http://cloud.example/"`), hubTag + selfTag, "fault tags"},
		"port is no number": {changed("80", "http"), hubTag + selfTag, "fault tags"},
		"no slash":          {changed("/please", "please"), hubTag + selfTag, "fault tags"},
		"XML-RPC alone":     {changed("/pleaseNotify", "/RPC2", "http-post", "xml-rpc", `""`, `"rssCloud.pleaseNotify"`), hubTag + selfTag, "warning tags"},
		"dead cloud":        {changed("cloud.example", "gone.example"), hubTag + selfTag, "fault cloud"},
		"cloud on loopback": {changed("cloud.example", "localhost"), hubTag + selfTag, "fault cloud"},
		"hub is a page":     {client.LinkTag("hub", "https://blog.example/"), cloudTag + selfTag, "fault hub"},
		"self is missing":   {client.LinkTag("self", "https://blog.example/old.xml"), cloudTag + hubTag, "fault self"},
		"self is a page":    {client.LinkTag("self", "https://blog.example/"), cloudTag + hubTag, "fault self"},
		"self is a twin":    {client.LinkTag("self", "https://blog.example/twin.xml"), cloudTag + hubTag, "warning self"},
	} {
		got := problems(t, fakeWeb{body: rss(tc.bad, tc.rest)})
		if len(got) != 1 || string(got[0].Level)+" "+string(got[0].Subject) != tc.want {
			t.Errorf("%s: got %+v, want one %s", name, got, tc.want)
			continue
		}
		if left := problems(t, fakeWeb{body: rss(append(got[0].Fix.Lines, tc.rest)...)}); len(left) > 0 {
			t.Errorf("%s: after pasting %q, got %+v", name, got[0].Fix.Lines, left)
		}
	}
}

func TestAtomAndJSONFeedGetLinesInTheirOwnFormat(t *testing.T) {
	for _, form := range []string{
		`<feed xmlns="http://www.w3.org/2005/Atom">PASTE</feed>`,
		`{"version": "https://jsonfeed.org/version/1.1", PASTE "items": []}`,
	} {
		pasted := ""
		for _, f := range problems(t, fakeWeb{body: strings.Replace(form, "PASTE", "", 1)}) {
			pasted += strings.Join(f.Fix.Lines, "")
		}
		left := problems(t, fakeWeb{body: strings.Replace(form, "PASTE", pasted, 1)})
		if pasted == "" || len(left) > 0 {
			t.Errorf("after pasting %q, got %+v", pasted, left)
		}
	}
}

func TestHeadersThatDelayOrMislabelPosts(t *testing.T) {
	for _, tc := range []struct {
		header http.Header
		want   string
	}{
		{http.Header{"Cache-Control": {"public, Max-Age=600"}}, "10m0s"},
		{http.Header{"Cache-Control": {"max-age=0, s-maxage=3600"}}, "1h0m0s"},
		{http.Header{"Cache-Control": {"max-age=600, no-cache"}}, ""},
		{http.Header{"Cache-Control": {"max-age=30"}}, ""},
		{http.Header{"Date": {"Tue, 03 Mar 2026 10:00:00 GMT"}, "Expires": {"Tue, 03 Mar 2026 10:05:00 GMT"}}, "5m0s"},
		{http.Header{"Age": {"120"}}, "2m0s old"},
		{http.Header{"Content-Type": {"text/html"}}, `"text/html"`},
	} {
		got := problems(t, fakeWeb{body: rss(cloudTag, hubTag, selfTag), header: tc.header})
		found := len(got) > 0
		wantFound := tc.want != ""
		if found != wantFound || found && !strings.Contains(got[0].Message, tc.want) {
			t.Errorf("%v: got %+v, want %q", tc.header, got, tc.want)
		}
	}
}

func TestCharsetsThatDisagreeAreBothNamed(t *testing.T) {
	body := `<?xml version="1.0" encoding="windows-1251"?>` + rss(cloudTag, hubTag, selfTag, "<title>\xdf</title>")
	got := problems(t, fakeWeb{body: body, header: http.Header{"Content-Type": {"text/xml; charset=utf-8"}}})
	const want = `Its text may be garbled, because its Content-Type names the charset "utf-8", but its XML declaration names ` +
		`"windows-1251"; it was read as "utf-8", and some bytes did not decode.`
	if len(got) != 1 || got[0].Message != want {
		t.Fatalf("got %+v, want %q", got, want)
	}
	name, value, _ := strings.Cut(got[0].Fix.Lines[0], ": ")
	if left := problems(t, fakeWeb{body: body, header: http.Header{name: {value}}}); len(left) > 0 {
		t.Errorf("after the fix, got %+v", left)
	}
}

func TestDateThatCanNotBeReadIsQuoted(t *testing.T) {
	for date, isBad := range map[string]bool{
		"Sun, 04 Oct 2026 12:00:00 +0200": false,
		"Sun, 04 Oct 2026 12:00:00 IST":   true,
		"last Tuesday":                    true,
	} {
		got := problems(t, fakeWeb{body: rss(cloudTag, hubTag, selfTag, "<item><pubDate>"+date+"</pubDate></item>")})
		isQuoted := len(got) == 1 && strings.Contains(got[0].Message, `The date "`+date+`"`)
		if isQuoted != isBad || len(got) > 1 {
			t.Errorf("%s: got %+v", date, got)
		}
	}
}
