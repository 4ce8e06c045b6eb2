package uplink

import (
	"regexp"
	"slices"
	"strings"

	"rsscloud/cloud"
)

// takesSecret reports whether an upstream is asked to sign its notifications. WebSub section 5.1 advises sending a secret
// only over HTTPS, because whoever overhears it can forge content. A feed that is itself fetched over plain HTTP can
// already be forged on its way, so its hub gets a secret in any case.
func takesSecret(u cloud.Uplink) bool {
	return u.Protocol.Fat() && (isHTTPS(u.URL) || !isHTTPS(u.FeedURL))
}

// withSecureHubs puts before each hub that could not be sent a secret the same hub over HTTPS. A feed without entries needs
// its hub's signed pushes, and some such feeds name an HTTPS hub by its old HTTP address.
func withSecureHubs(feedURL string, upstreams []cloud.Upstream) (all []cloud.Upstream) {
	for _, u := range upstreams {
		lacksSecret := u.Protocol.Fat() && !takesSecret(cloud.Uplink{FeedURL: feedURL, Upstream: u})
		hasDefaultPort := cloud.HostOf(u.URL) == cloud.HostName(u.URL)
		_, afterScheme, _ := strings.Cut(u.URL, "://")
		secure := u
		secure.URL = "https://" + afterScheme
		if lacksSecret && hasDefaultPort && !slices.Contains(upstreams, secure) {
			all = append(all, secure)
		}
		all = append(all, u)
	}
	return all
}

func isHTTPS(url string) bool { return strings.HasPrefix(strings.ToLower(url), "https:") }

// randomText matches what rand.Text returns, and any start of it that is long enough to matter.
var randomText = regexp.MustCompile(`[A-Z2-7]{8,}`)

// hideSecrets takes an uplink's token and secret out of a text, even if the text was clipped in the middle of one.
func hideSecrets(text string, u cloud.Uplink) string {
	return randomText.ReplaceAllStringFunc(text, func(found string) string {
		for _, secret := range []string{u.Token, u.Secret} {
			if len(secret) >= 8 && strings.Contains(found, secret[:8]) {
				return "…"
			}
		}
		return found
	})
}
