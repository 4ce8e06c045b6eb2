package client

import (
	"cmp"
	"fmt"
	"net/url"

	"rsscloud/transports/internal/xmltree"
)

// CloudTag returns the <cloud> element that advertises a cloud. One at an https URL is advertised on port 80, because
// River5 and FeedLand register over plain HTTP whatever the port; SourceCloudTag gives other readers the https URL.
func CloudTag(s Service) string { return cloudTag(s, 0) }

func cloudTag(s Service, cloudPort uint16) string {
	u, err := url.Parse(s.URL)
	if err != nil {
		u = new(url.URL)
	}
	port := cmp.Or(u.Port(), "80")
	if u.Scheme == "https" {
		port = "80"
	}
	if cloudPort != 0 {
		port = fmt.Sprint(cloudPort)
	}
	return fmt.Sprintf(`<cloud domain="%s" port="%s" path="%s" registerProcedure="%s" protocol="%s"/>`,
		xmltree.Escape(u.Hostname()), port, xmltree.Escape(u.RequestURI()), xmltree.Escape(s.Procedure), s.Protocol)
}

// SourceCloudTag returns the <source:cloud> element for the URL where a cloud registers over REST.
func SourceCloudTag(url string) string {
	return `<source:cloud xmlns:source="https://source.scripting.com/">` + xmltree.Escape(url) + `</source:cloud>`
}

// LinkTag returns a link, whose rel is "hub" or "self", that is valid in both RSS and Atom.
func LinkTag(rel, url string) string {
	return `<atom:link xmlns:atom="http://www.w3.org/2005/Atom" rel="` + xmltree.Escape(rel) + `" href="` + xmltree.Escape(url) + `"/>`
}

// CloudTags returns both elements for the URL where a cloud registers over REST. port, unless it is zero, replaces the
// one that CloudTag would choose.
func CloudTags(url string, port uint16) []string {
	return []string{cloudTag(Service{URL: url, Protocol: REST}, port), SourceCloudTag(url)}
}

// Tags returns all the elements that advertise an rsscloud server, whose public URL has no final slash.
func Tags(publicURL string, cloudPort uint16) []string {
	return append(CloudTags(publicURL+"/pleaseNotify", cloudPort), LinkTag("hub", publicURL+"/websub"))
}
