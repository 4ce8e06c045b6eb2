// Package httpreply says what an HTTP answer holds: whether it is the document that was asked for, and its body
// without any Content-Encoding.
package httpreply

import "net/http"

// HasDocument reports whether the answer to a GET with this status holds the whole document. 202 does not: firewalls
// send it with a page that challenges bots, and slow servers with a note to come back later. 206 holds only a part.
func HasDocument(status int) bool {
	switch status {
	case http.StatusOK, http.StatusCreated, http.StatusNonAuthoritativeInfo, http.StatusNoContent:
		return true
	}
	return false
}

// IsBotChallenge reports whether a firewall answered in place of the server, and did not pass the request on. AWS WAF,
// which CloudFront uses, does that with the status 202, and a subscriber's 202 would otherwise mean success.
func IsBotChallenge(status int, header http.Header) bool {
	return status == http.StatusAccepted && header.Get("X-Amzn-Waf-Action") != ""
}
