package xmpp

import (
	"strings"
	"testing"

	"mellium.im/xmpp/jid"

	"rsscloud/cloud"
)

// Any address that can subscribe must be reachable by its callback, and the callback's origin must be just its domain.
func FuzzAddressSurvivesAsACallback(f *testing.F) {
	for _, seed := range []string{"ann@chat.example/a/b@c#d?e", "chat.example", "zoë%41@bücher.example", "ann@[::1]/x", "ann@127.0.0.1", "a@chat.example//", "a@chat.example.."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := jid.Parse(text)
		if err != nil {
			return
		}
		account, ok := accountOf(address)
		if !ok {
			return
		}
		back, err := addressOf(account.Callback)
		if again, _ := accountOf(back); err != nil || again != account {
			t.Errorf("%q became %+v, and then %q (%v)", text, account, back, err)
		}
		if domain, _ := accountOf(address.Domain()); cloud.Origin(account.Callback) != domain.Name || strings.Contains(account.Callback, "\n") {
			t.Errorf("%q became %+v", text, account)
		}
	})
}
