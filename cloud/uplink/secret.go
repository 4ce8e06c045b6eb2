package uplink

import (
	"regexp"
	"strings"

	"rsscloud/cloud"
)

// takesSecret reports whether an upstream is asked to sign its notifications. WebSub section 5.1 advises sending a secret
// only over HTTPS, because whoever overhears it can forge content. A feed that is itself fetched over plain HTTP can
// already be forged on its way, so its hub gets a secret in any case.
func takesSecret(u cloud.Uplink) bool {
	return u.Protocol.Fat() && (isHTTPS(u.URL) || !isHTTPS(u.FeedURL))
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
