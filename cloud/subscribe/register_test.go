package subscribe_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestEveryTransportRegistersEveryProtocol(t *testing.T) {
	ct.ForEachProtocol(t, ct.Thin(), func(t *testing.T, via ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewSite(t).Feed("/rss.xml?a=1&b=%3C2%3E")
		readers := []*ct.Reader{ct.NewReader(t, ct.REST), ct.NewReader(t, ct.XMLRPC), ct.NewReader(t, ct.SOAP)}
		for _, r := range readers {
			c.Register(via, r, feed.URL).WantOK()
			ct.Equal(t, "tests of consent", len(r.Tests()), 1)
		}
		c.Publish(feed, "news")
		for _, r := range readers {
			got := r.Want(1)
			ct.Equal(t, "feed", got.Feed, feed.URL)
			if r.Protocol != ct.REST {
				ct.Equal(t, "procedure", got.Procedure, ct.Procedure)
			}
		}
		ct.Equal(t, "fetches: one baseline and one check", feed.Fetches(), 2)
	})
}

func TestRESTReplyTakesTheShapeThatAcceptPrefers(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	for accept, wantJSON := range map[string]bool{
		"": false, "*/*": false, "text/html": false, "application/xml": false, "application/json;q=0.5, text/xml": false,
		"application/json": true, "Application/JSON, */*": true, "text/xml;q=0.1, application/json": true,
	} {
		client := c.From(reader.Addr.Addr()).With("Accept", accept)
		for _, call := range []struct {
			reply         ct.Reply
			root, message string
			success       bool
		}{
			{client.Post("/ping", "url", feed.URL), "result", "Thanks for the ping.", true},
			{client.Post("/ping"), "result", "missing from the request body: url", false},
			{client.Post("/pleaseNotify", "port", ct.PortOf(reader.Site), "path", reader.Path, "url1", feed.URL), "notifyResult", "expire in 24 hours", true},
			{client.Post("/pleaseNotify", "path", "/", "protocol", "gopher"), "notifyResult", "is unsupported", false},
		} {
			var got struct {
				XMLName xml.Name
				Success bool   `json:"success" xml:"success,attr"`
				Message string `json:"msg" xml:"msg,attr"`
			}
			body := []byte(call.reply.WantStatus(http.StatusOK).Body)
			if wantJSON {
				ct.Must(t, json.Unmarshal(body, &got))
				ct.Contains(t, call.reply.Header.Get("Content-Type"), "application/json")
			} else {
				ct.Must(t, xml.Unmarshal(body, &got))
				ct.Contains(t, call.reply.Header.Get("Content-Type"), "xml")
				ct.Equal(t, "root element", got.XMLName.Local, call.root)
			}
			ct.Equal(t, "success", got.Success, call.success)
			ct.Contains(t, got.Message, call.message)
		}
	}
}

func TestXMLRPCRefusalIsFaultFour(t *testing.T) {
	t.Parallel()
	reply := ct.StartFrozen(t).XMLRPC("rssCloud.ping", "ftp://blog.example.com/").WantStatus(http.StatusOK).WantRefusal("must start with http")
	var fault struct {
		Codes []int `xml:"fault>value>struct>member>value>int"`
	}
	ct.Must(t, xml.Unmarshal([]byte(reply.Body), &fault))
	ct.Equal(t, "faultCode", fault.Codes, []int{4})
}

// proxyTo starts a reverse proxy that calls the cloud from its own address, and says that the caller was forwardedFor.
func proxyTo(t *testing.T, c *ct.Cloud, from netip.Addr, forwardedFor string) *ct.Client {
	target, err := url.Parse(c.URL)
	ct.Must(t, err)
	dialer := &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))}
	proxy := &httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set("X-Forwarded-For", forwardedFor)
		},
	}
	site := ct.NewSite(t)
	site.Handle("/pleaseNotify", proxy.ServeHTTP)
	return ct.NewClient(t, site.URL)
}

func TestForwardedAddressIsBelievedOnlyFromATrustedProxy(t *testing.T) {
	t.Parallel()
	trusted, untrusted := ct.OwnAddr(t), ct.OwnAddr(t)
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.TrustedProxies = ct.OnlyAddr(trusted) })
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	atProxy := ct.NewSite(t, ct.At(netip.AddrPortFrom(untrusted, reader.Addr.Port())))

	proxyTo(t, c, untrusted, reader.Addr.Addr().String()).PleaseNotify(ct.REST, reader.Registration(feed.URL)).
		WantRefusal(atProxy.URL, "--trusted-proxy")
	ct.Equal(t, "connections to the forwarded address", reader.Connections(), 0)

	proxyTo(t, c, trusted, reader.Addr.Addr().String()).PleaseNotify(ct.REST, reader.Registration(feed.URL)).WantOK()
	c.Publish(feed, "news")
	reader.Want(1)
}

func TestRefusalBehindAnUntrustedProxyDoesNotAdviseAllowingIt(t *testing.T) {
	t.Parallel()
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Outbound.Allow = ct.OnlyAddr(feed.Addr.Addr()) })
	atProxy := ct.NewSite(t, ct.At(netip.AddrPortFrom(ct.OwnAddr(t), reader.Addr.Port())))
	reply := proxyTo(t, c, atProxy.Addr.Addr(), reader.Addr.Addr().String()).PleaseNotify(ct.REST, reader.Registration(feed.URL))
	ct.Lacks(t, reply.WantRefusal("--trusted-proxy").Message, "--allow-net")
	ct.Equal(t, "connections to the proxy's machine", atProxy.Connections(), 0)
}

func TestCallersAddressMakesTheCallbackInEitherFamily(t *testing.T) {
	t.Parallel()
	six := netip.AddrPortFrom(netip.IPv6Loopback(), 0)
	if !ct.CanListen(six) {
		t.Skip("this machine has no IPv6 loopback")
	}
	proxy := ct.OwnAddr(t)
	c := ct.StartFrozen(t, func(cfg *server.Config) {
		cfg.Listen = six.String()
		cfg.TrustedProxies = ct.OnlyAddr(proxy)
	})
	feed := ct.NewFeed(t)
	reader6 := ct.NewSite(t, ct.At(six)).Reader(ct.REST, "/notify")
	reader4 := ct.NewReader(t, ct.REST)
	c.Subscribe(reader6, feed.URL)

	// One family after the other, since a dual-stack socket would be open to the network.
	c.Config.Listen = netip.AddrPortFrom(ct.NewAddr(), 0).String()
	c.Restart()
	c.Subscribe(reader4, feed.URL)
	proxyTo(t, c, proxy, "::ffff:"+reader4.Addr.Addr().String()).PleaseNotify(ct.REST, reader4.Registration(feed.URL)).WantOK()

	c.Publish(feed, "news")
	ct.Equal(t, "IPv6 host", reader6.Want(1).Host, "[::1]:"+ct.PortOf(reader6.Site))
	ct.Equal(t, "IPv4 host", reader4.Want(1).Host, reader4.Addr.String())
	ct.Equal(t, "tests of the IPv4 reader", len(reader4.Tests()), 2)
}

func TestHTTPSPostMeansTLS(t *testing.T) {
	ct.ForEachProtocol(t, ct.Thin(), func(t *testing.T, via ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		reader := ct.NewSite(t, ct.TLS).Reader(ct.REST, "/notify")
		c.Name("reader.example.com", reader.Site)
		c.Name("reader.example.net", reader.Site)
		r := reader.Registration(feed.URL)
		r.Protocol, r.Domain = "https-post", "reader.example.net"
		c.PleaseNotify(via, r).WantRefusal("certificate is for another name")
		r.Domain = "reader.example.com"
		c.PleaseNotify(via, r).WantOK()
		c.Publish(feed, "news")
		ct.Equal(t, "server name of the notification", reader.Want(1).TLS.ServerName, r.Domain)
	})
}

func TestPort443MeansTLS(t *testing.T) {
	ct.ForEachProtocol(t, ct.Thin(), func(t *testing.T, via ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		r := ct.Registration{Domain: "reader.example.com", Port: 443, Path: "/notify", Protocol: ct.REST, Feeds: []string{feed.URL}}
		// This much needs no privileges.
		c.PleaseNotify(via, r).WantRefusal("https://reader.example.com:443/notify", "could not be looked up")

		reader := ct.SiteAtPort(t, 443, ct.TLS).Reader(ct.REST, r.Path)
		c.Name(r.Domain, reader.Site)
		c.PleaseNotify(via, r).WantOK()
		c.Publish(feed, "news")
		ct.Equal(t, "host", reader.Want(1).Host, r.Domain)
	})
}

func TestChallengeGoesToTheNamedDomain(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	own := ct.NewReader(t, ct.REST)
	other := ct.NewReader(t, ct.REST)
	c.Name("own.example.com", own.Site)
	otherURL := c.Name("other.example.com", other.Site)
	own.Domain, other.Domain = "own.example.com", "other.example.com"
	other.OnTest(ct.Answer(http.StatusNotFound, ""))

	c.From(own.Addr.Addr()).Register(ct.REST, other, feed.URL).WantRefusal(otherURL+"/notify", "404")
	ct.Equal(t, "challenges to the named domain", len(other.Tests()), 1)
	ct.Equal(t, "connections to the caller", own.Connections(), 0)

	c.Subscribe(own, feed.URL)
	ct.Equal(t, "the challenge's feed", own.Tests()[0].Query.Get("url"), feed.URL)
	c.Publish(feed, "news")
	own.Want(1)
	other.Want(0)
}

func TestChallengeMustBeEchoedAlone(t *testing.T) {
	ct.ForEachProtocol(t, []ct.Protocol{ct.REST, ct.WebSub, ct.PuSH}, func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		for i, echo := range []struct {
			format string
			told   int
		}{{"%s", 1}, {"%s\r\n", 1}, {"<html><body>%s</body></html>", 0}} {
			r := ct.NewReader(t, p)
			r.Domain = r.Addr.Addr().String()
			r.OnTest(func(w http.ResponseWriter, req *ct.Request) bool {
				fmt.Fprintf(w, echo.format, req.Challenge())
				return true
			})
			ct.TrySubscribe(c, r, feed.URL)
			c.Publish(feed, strconv.Itoa(i))
			r.Want(echo.told)
		}
		ct.Equal(t, "refusals that give the reason", c.Log.Count("refused", "held more than the challenge"), 1)
	})
}

func TestCallbackKeepsItsOwnQuery(t *testing.T) {
	ct.ForEachProtocol(t, []ct.Protocol{ct.REST, ct.WebSub, ct.PuSH}, func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		for _, path := range []string{"/index.php?c=push&k=a%2Bb", "/?action=notify", "/a//b?hub.mode=mine&url=mine"} {
			r := ct.NewSite(t).Reader(p, path)
			r.Domain = r.Addr.Addr().String()
			c.Subscribe(r, feed.URL)
			if got := r.Tests()[0].RequestURI; !strings.HasPrefix(got, path+"&") {
				t.Errorf("the challenge went to %s, want %s&…", got, path)
			}
			c.Publish(feed, path)
			ct.Equal(t, "the notification's target", r.Want(1).RequestURI, path)
		}
	})
}

func TestPageThatSaysOKToAnythingCannotBeSignedUpForRPC(t *testing.T) {
	ct.ForEachProtocol(t, []ct.Protocol{ct.XMLRPC, ct.SOAP}, func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		r := ct.NewReader(t, p)
		for _, page := range []string{"", "<html>Welcome</html>"} {
			r.OnTest(ct.Answer(http.StatusOK, page))
			c.Register(ct.REST, r, feed.URL).WantRefusal("when we tested the handler")
		}
		c.Publish(feed, "news")
		r.Want(0)
	})
}

func TestUntypedXMLRPCValuesAreStrings(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	untyped := strings.NewReplacer("<value><string></string></value>", "<value/>", "<string>", "", "</string>", "")
	call := func(method string, args ...any) {
		c.From(r.Addr.Addr()).Do(http.MethodPost, "/RPC2", "text/xml", untyped.Replace(ct.MethodCall(method, args...))).As(ct.XMLRPC).WantOK()
	}
	call("rssCloud.pleaseNotify", "", ct.PortOf(r.Site), r.Path, "http-post", []string{feed.URL})
	feed.Post("news")
	call("rssCloud.ping", feed.URL)
	c.Drain()
	r.Want(1)
}

func TestXMLRPCInLatin1(t *testing.T) {
	t.Parallel()
	const declaration = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	for _, path := range []string{"/plain.xml", "/café.xml"} {
		feed := site.Feed(path)
		r := ct.NewReader(t, ct.XMLRPC)
		answer := ct.Answer(http.StatusOK, declaration+"<!-- re\xe7u --><methodResponse><params><param><value><boolean>1</boolean></value></param></params></methodResponse>")
		r.OnTest(answer)
		r.OnNotify(answer)
		c.Subscribe(r, feed.URL)
		feed.Post("news")
		latin1 := strings.NewReplacer(`<?xml version="1.0"?>`, declaration, "é", "\xe9")
		c.Do(http.MethodPost, "/RPC2", "text/xml", latin1.Replace(ct.MethodCall("rssCloud.ping", feed.URL))).As(ct.XMLRPC).WantOK()
		c.Drain()
		c.Advance(time.Hour)
		ct.Equal(t, "feeds notified", ct.FeedsOf(r.Attempts()), []string{feed.URL})
		ct.Equal(t, "deliveries in the history", ct.Told(c, feed.URL), 1)
	}
}

func TestRegistrationKeepsTheReadableFeedsAndReportsEach(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.REST)
	a := site.Feed("/a.xml")
	b := site.Feed("/b.xml")
	gone := site.URL + "/gone.xml"
	reply := c.From(r.Addr.Addr()).With("Accept", "application/json").
		Post("/pleaseNotify", "port", ct.PortOf(r.Site), "path", r.Path, "url1", gone, "url2", a.URL, "url3", "rss.xml", "url4", b.URL)
	type result struct {
		URL     string
		Success bool
	}
	var got struct {
		Success bool
		Msg     string
		Feeds   []result
	}
	ct.Must(t, json.Unmarshal([]byte(reply.Body), &got))
	ct.Equal(t, "success", got.Success, true)
	ct.Equal(t, "feeds", got.Feeds, []result{{gone, false}, {a.URL, true}, {"rss.xml", false}, {b.URL, true}})
	ct.Contains(t, got.Msg, gone, "404")
	ct.Equal(t, "tests of consent", len(r.Tests()), 1)

	for _, feed := range []*ct.Feed{a, b, site.Feed("/gone.xml")} {
		c.Publish(feed, "news")
	}
	ct.Equal(t, "feeds notified", ct.FeedsOf(r.Told()), []string{a.URL, b.URL})
}

func TestUnreadableFeedIsRefusedWithItsCause(t *testing.T) {
	ct.ForEachProtocol(t, ct.Thin(), func(t *testing.T, via ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		r := ct.NewReader(t, ct.REST)
		feed.OnFetch(ct.Answer(http.StatusForbidden, ""))
		c.Register(via, r, feed.URL).WantRefusal("error reading the resource at URL "+feed.URL, "403")
		ct.Equal(t, "connections to the reader", r.Connections(), 0)
	})
}

func TestFeedStillBeingReadIsAccepted(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	gate := ct.NewGate(t)
	feed.OnFetch(gate.Hold)
	c.Client.Subscribe(r, feed.URL)
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	gate.Open()
	c.Drain()
	r.Want(1)
}

func TestRegistrationLastsADay(t *testing.T) {
	ct.ForEachProtocol(t, ct.Thin(), func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		c.Advance(24*time.Hour - time.Second)
		c.Publish(feed, "in time")
		r.Want(1)
		c.Advance(2 * time.Second)
		c.Publish(feed, "too late")
		c.Advance(time.Hour)
		ct.Equal(t, "attempts", len(r.Attempts()), 1)
		ct.Equal(t, "cause", c.Last(feed.URL, cloud.RecordNotification).Cause, cloud.CauseExpired)
	})
}

func TestRenewalStartsANewLease(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	c.Advance(23 * time.Hour)
	c.Subscribe(r, feed.URL)
	ct.Equal(t, "fetches of a known feed", feed.Fetches(), 1)
	c.Advance(23 * time.Hour)
	c.Publish(feed, "news")
	r.Want(1)
}

func TestLateRenewalCatchesUpForOneMoreDay(t *testing.T) {
	t.Parallel()
	c, feed, late := ct.StartSubscribed(t, ct.REST)
	tooLate := ct.NewReader(t, ct.REST)
	c.Subscribe(tooLate, feed.URL)
	c.Advance(24*time.Hour + time.Minute)
	c.Publish(feed, "one")
	c.Publish(feed, "two")
	c.Restart()

	c.Advance(24*time.Hour - 2*time.Minute)
	c.Sweep()
	late.Want(0)
	c.Subscribe(late, feed.URL)
	late.Want(1)

	c.Advance(2 * time.Minute)
	c.Sweep()
	c.Subscribe(tooLate, feed.URL)
	tooLate.Want(0)
	c.Publish(feed, "three")
	late.Want(2)
	tooLate.Want(1)
}

func TestLateRenewalThatMissedNothingIsToldNothing(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	c.Publish(feed, "news")
	c.Advance(25 * time.Hour)
	c.Subscribe(r, feed.URL)
	r.Want(1)
}

func TestFailedRenewalLeavesTheSubscriptionAsItWas(t *testing.T) {
	ct.ForEachProtocol(t, ct.Thin(), func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		c.Advance(23 * time.Hour)
		r.OnTest(ct.Answer(http.StatusGone, ""))
		c.Register(p, r, feed.URL).WantRefusal("410")
		c.Publish(feed, "in time")
		r.Want(1)
		c.Advance(2 * time.Hour)
		c.Publish(feed, "too late")
		r.Want(1)
	})
}

func TestChangeDuringTheConsentTestIsOwed(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		r := ct.NewReader(t, p)
		r.OnTest(func(http.ResponseWriter, *ct.Request) bool {
			feed.Post("meanwhile")
			c.Ping(ct.REST, feed.URL)
			return false
		})
		c.Subscribe(r, feed.URL)
		got := r.Want(1)
		if p.Fat() {
			ct.Contains(t, got.Text, "meanwhile")
		}
	})
}
