package archive

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"rsscloud/cloud"
)

// ReadNode calls found with each subscription in the Node server's data file, exactly as the file has it.
//
// The file is either {"version": 2, "feeds": FEEDS} or, in that server's releases 2.4 to 3, FEEDS alone. FEEDS is an object
// with a member for each feed's URL. The feeds' hashes are ignored, because this cloud computes its own differently.
func (s *Source) ReadNode(found func(sub cloud.Subscription, expires time.Time) error) error {
	r := nodeReader{source: s, found: found}
	if err := r.read(); err != nil {
		return s.Locate(err)
	}
	return nil
}

type nodeReader struct {
	source *Source
	found  func(sub cloud.Subscription, expires time.Time) error
}

func (r nodeReader) read() error {
	err := r.source.eachMember(func(name string) error {
		switch name {
		case "version":
			return r.readVersion()
		case "feeds":
			return r.source.eachMember(r.readFeed)
		default:
			return r.readFeed(name)
		}
	})
	if err != nil {
		return err
	}
	return r.source.expectEnd()
}

func (r nodeReader) readVersion() error {
	var version int
	if err := r.source.decode(&version); err != nil {
		return err
	}
	if version != 2 {
		return fmt.Errorf("its version is %d, and only 2 is known", version)
	}
	return nil
}

func (r nodeReader) readFeed(url string) error {
	looksLikeFeed := strings.Contains(url, "://")
	err := r.source.eachMember(func(name string) error {
		switch name {
		case "subscriptions", "subscribers":
			looksLikeFeed = true
			return r.source.eachElement(func() error { return r.readSubscription(url) })
		case "resource":
			looksLikeFeed = true
		}
		return r.source.decode(new(json.RawMessage)) // This skips the value.
	})
	if err != nil {
		return fmt.Errorf("under %.200q: %w", url, err)
	}
	if !looksLikeFeed {
		return fmt.Errorf("under %.200q: that is no feed, so this is neither the Node server's data file nor an export", url)
	}
	return nil
}

func (r nodeReader) readSubscription(feedURL string) error {
	var n nodeSubscription
	if err := r.source.decode(&n); err != nil {
		return err
	}
	expires, err := n.expires()
	if err != nil {
		return err
	}
	return r.found(n.subscription(feedURL), expires)
}

type nodeSubscription struct {
	URL       string        `json:"url"`
	Protocol  string        `json:"protocol"`
	Procedure nodeProcedure `json:"notifyProcedure"`
	Expires   string        `json:"whenExpires"`
	Details   struct {
		Secret string `json:"secret"`
	} `json:"details"`
}

// A nodeProcedure is the name of an XML-RPC method. The older format has false for a subscription without one.
type nodeProcedure string

func (p *nodeProcedure) UnmarshalJSON(value []byte) error {
	if string(value) == "false" {
		return nil
	}
	return json.Unmarshal(value, (*string)(p))
}

func (n nodeSubscription) expires() (time.Time, error) {
	if n.Expires == "" {
		return time.Time{}, nil
	}
	expires, err := time.Parse(time.RFC3339, n.Expires)
	if err != nil {
		return expires, fmt.Errorf("whenExpires is %.40q, and not a time such as 2027-01-02T09:00:00Z", n.Expires)
	}
	return expires, nil
}

// subscription converts n. If n's protocol is unknown, the result's Protocol is zero.
func (n nodeSubscription) subscription(feedURL string) cloud.Subscription {
	s := cloud.Subscription{Topic: feedURL, Callback: n.URL}
	switch strings.ToLower(n.Protocol) {
	case "http-post", "https-post":
		s.Protocol = cloud.REST
	case "xml-rpc":
		s.Protocol = cloud.XMLRPC
		s.Procedure = cmp.Or(string(n.Procedure), "rssCloud.notify")
	case "websub":
		s.Protocol = cloud.WebSub
		s.Secret = n.Details.Secret
		s.Hub = "/websub"
	}
	return s
}
