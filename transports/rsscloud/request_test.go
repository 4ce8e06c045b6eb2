package rsscloud

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"rsscloud/cloud"
	"rsscloud/cloud/subscribe"
)

func register(r Request, from string) (subscribe.Registration, error) {
	if r.URLs == nil {
		r.URLs = []string{"http://ann.example/rss.xml"}
	}
	return r.Registration(cloud.Caller{Addr: netip.MustParseAddr(from)})
}

func TestCallback(t *testing.T) {
	for _, c := range []struct{ domain, port, path, protocol, want string }{
		{"", "8081", "/notify", "http-post", "http://192.0.2.7:8081/notify"},
		{"", "8081", "notify", "HTTP-Post", "http://192.0.2.7:8081/notify"},
		{"", "", "", "", "http://192.0.2.7:80/"},
		{"r.example", "443", "/", "xml-rpc", "https://r.example:443/"},
		{"r.example", "8443", "/", "https-post", "https://r.example:8443/"},
		{"HTTPS://R.Example/", "", "/", "soap", "https://r.example:443/"},
		{"http://r.example:1452", "80", "/", "", "http://r.example:1452/"},
		{"my_reader", "80", "/?action=notify&k=a%2Bb", "", "http://my_reader:80/?action=notify&k=a%2Bb"},
		{"bücher.example", "80", `/é "x"`, "", "http://xn--bcher-kva.example:80/%C3%A9%20%22x%22"},
		{"2001:DB8::1", "80", "/", "", "http://[2001:db8::1]:80/"},
		{"[2001:db8::1]", "80", "/", "", "http://[2001:db8::1]:80/"},
		{"[2001:db8::1]:81", "80", "/", "", "http://[2001:db8::1]:81/"},
		{"::ffff:192.0.2.9", "80", "/", "", "http://192.0.2.9:80/"},
		{"r.example", "80", "@other.example/", "", "http://r.example:80/@other.example/"},
		{"r.example", "80", `\other.example`, "", "http://r.example:80/%5Cother.example"},
	} {
		got, err := register(Request{Domain: c.domain, Port: c.port, Path: c.path, Protocol: c.protocol}, "192.0.2.7")
		if err != nil || got.Callback != c.want {
			t.Errorf("%+v: got %q, %v", c, got.Callback, err)
		}
		wantChallenge := c.domain != "" && got.Protocol == cloud.REST
		if got.Challenge != wantChallenge {
			t.Errorf("%+v: Challenge is %t", c, got.Challenge)
		}
	}
	if got, _ := register(Request{Port: "8081"}, "::1"); got.Callback != "http://[::1]:8081/" {
		t.Errorf("from ::1: got %q", got.Callback)
	}
}

func TestRefusalsNameTheCauseAndNoSecret(t *testing.T) {
	for _, c := range []struct {
		request Request
		want    string
	}{
		{Request{NoPath: true}, "missing from the request body: port, path, protocol."},
		{Request{NoPath: true, Port: "80", Protocol: "soap"}, "missing from the request body: path."},
		{Request{Protocol: "<b>"}, "the protocol, <i>&lt;b&gt;</i>, is unsupported."},
		{Request{URLs: []string{}}, "No resources specified."},
		{Request{URLs: slices.Repeat([]string{"x"}, 1001)}, "the limit for one call is 1000"},
		{Request{Port: "0"}, "port"},
		{Request{Port: "65536"}, "port"},
		{Request{Port: "80@other.example"}, "port"},
		{Request{Path: "/tulip\r\nHost: x"}, "path"},
		{Request{Path: "/tulip#x"}, "path"},
		{Request{Path: strings.Repeat("tulip", 500)}, "path"},
		{Request{Domain: "ann:tulip@r.example"}, "domain"},
		{Request{Domain: "tulip@r.example"}, "domain"},
		{Request{Domain: "r.example/tulip"}, "domain"},
		{Request{Domain: "r.example／tulip"}, "domain"},
		{Request{Domain: "tulip＠r.example"}, "domain"},
		{Request{Domain: "r.example?tulip"}, "domain"},
		{Request{Domain: "ftp://r.example"}, "domain"},
		{Request{Domain: "fe80::1%eth0"}, "domain"},
		{Request{Domain: ":80"}, "domain"},
		{Request{Protocol: "xml-rpc", Procedure: "a</methodName>"}, "notifyProcedure"},
		{Request{Protocol: "soap", Procedure: "x:notify"}, "notifyProcedure"},
	} {
		_, err := register(c.request, "192.0.2.7")
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "tulip") {
			t.Errorf("%.80q: got %v, want %q", []string{c.request.Domain, c.request.Port, c.request.Path}, err, c.want)
		}
	}
}

func TestProcedure(t *testing.T) {
	for _, c := range []struct{ protocol, given, want string }{
		{"http-post", "false", ""},
		{"xml-rpc", "", "rssCloud.notify"},
		{"XML-RPC", "aggregator.channelChanged", "aggregator.channelChanged"},
		{"soap", "", "notify"},
	} {
		got, err := register(Request{Protocol: c.protocol, Procedure: c.given}, "192.0.2.7")
		if err != nil || got.Procedure != c.want {
			t.Errorf("%+v: got %q, %v", c, got.Procedure, err)
		}
	}
}

func FuzzCallbackKeepsItsHost(f *testing.F) {
	f.Add("https://r.example:81/", "80", "@x/?a")
	f.Add("[::1]", "", "//x")
	f.Fuzz(func(t *testing.T, domain, port, path string) {
		got, err := register(Request{Domain: domain, Port: port, Path: path}, "192.0.2.7")
		if err != nil {
			return
		}
		bare, _ := register(Request{Domain: domain, Port: port}, "192.0.2.7")
		origin, err := url.Parse(bare.Callback)
		if err != nil || origin.User != nil || origin.Path != "/" || origin.Port() == "" {
			t.Fatalf("the origin is %q: %v", bare.Callback, err)
		}
		if !strings.HasPrefix(got.Callback, bare.Callback) || strings.ContainsAny(got.Callback, "\r\n #") {
			t.Errorf("got %q, which is not a path under %q", got.Callback, bare.Callback)
		}
	})
}

func TestEachFeedIsReported(t *testing.T) {
	s := &Service{registered: registered(24 * time.Hour)}
	gone := cloud.Errorf(cloud.Unreadable, "it answered 404 Not Found")
	const refusal = "The subscription was cancelled because there was an error reading the resource at URL http://b. Cause: it answered 404 Not Found."

	some := s.registrationResult([]string{"http://a", "http://b"}, []error{nil, gone})
	want := Result{
		Message: s.registered + " " + refusal,
		Feeds:   []FeedResult{{URL: "http://a", Success: true}, {URL: "http://b", Message: refusal}},
	}
	if diff := cmp.Diff(want, some); diff != "" {
		t.Error(diff)
	}
	if none := s.registrationResult([]string{"http://b"}, []error{gone}); none.Err == nil || none.Err.Error() != refusal || none.Feeds != nil {
		t.Errorf("got %+v", none)
	}
}

func TestLeaseInWords(t *testing.T) {
	for lease, want := range map[time.Duration]string{
		24 * time.Hour: "24 hours", time.Hour: "1 hour", 90 * time.Minute: "90 minutes", 1500 * time.Millisecond: "1.5 seconds",
	} {
		if got := registered(lease); !strings.Contains(got, "expire in "+want+".") {
			t.Errorf("%v: got %q", lease, got)
		}
	}
}
