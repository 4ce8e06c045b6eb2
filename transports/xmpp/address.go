package xmpp

import (
	"net/url"
	"strings"

	"mellium.im/xmpp/jid"

	"rsscloud/cloud"
)

// accountOf turns an address into the xmpp:// URLs by which the core knows it. Their domain is in ASCII, as it is in
// the operator's blocks.
func accountOf(address jid.JID) (account cloud.Account, ok bool) {
	u := url.URL{Scheme: "xmpp", Host: address.Domainpart()}
	host, err := cloud.CanonicalHost(&u)
	if err != nil || u.Port() != "" {
		return account, false
	}
	u.Host = host
	if local := address.Localpart(); local != "" {
		u.User = url.User(local)
	}
	account.Name = u.String()
	if resource := address.Resourcepart(); resource != "" {
		u.Path = "/" + resource
	}
	account.Callback = u.String()
	// The callback must lead back to the same address. A malformed domain, such as one with two final dots, could
	// otherwise turn into someone else's.
	back, err := addressOf(account.Callback)
	return account, err == nil && back.Equal(address)
}

// addressOf undoes accountOf.
func addressOf(callback string) (jid.JID, error) {
	u, err := url.Parse(callback)
	if err != nil {
		return jid.JID{}, err
	}
	return jid.New(u.User.Username(), u.Host, strings.TrimPrefix(u.Path, "/"))
}

// blocked reports whether the operator has blocked the domain of an xmpp:// URL.
func blocked(blocks *cloud.Blocklist, callback string) bool {
	host := strings.TrimPrefix(cloud.Origin(callback), "xmpp://")
	return blocks.Covers(strings.Trim(host, "[]"))
}
