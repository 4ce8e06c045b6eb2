package archive

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"rsscloud/cloud"
)

// ReadNode calls found with each subscription in the Node server's data file, as it stands there. The file is either
// {"version": 2, "feeds": FEEDS} or, in its releases 2.4 to 3, FEEDS alone. Its feeds' hashes are of no use,
// as they are not ours.
func (s *Source) ReadNode(found func(sub cloud.Subscription, expires time.Time) error) error {
	feed := func(url string) error { return s.readNodeFeed(url, found) }
	err := s.members(func(name string) error {
		switch name {
		case "version":
			var version int
			if err := s.decode(&version); err != nil || version == 2 {
				return err
			}
			return fmt.Errorf("its version is %d, and only 2 is known", version)
		case "feeds":
			return s.members(feed)
		}
		return feed(name)
	})
	if err == nil {
		err = s.end()
	}
	if err != nil {
		return s.Locate(err)
	}
	return nil
}

func (s *Source) readNodeFeed(url string, found func(cloud.Subscription, time.Time) error) error {
	plausible := strings.Contains(url, "://")
	err := s.members(func(name string) error {
		plausible = plausible || name == "resource"
		if name != "subscriptions" && name != "subscribers" {
			return s.decode(new(json.RawMessage))
		}
		plausible = true
		return s.within('[', "a list", func() error {
			var n nodeSubscription
			if err := s.decode(&n); err != nil {
				return err
			}
			expires, err := n.expires()
			if err != nil {
				return err
			}
			return found(n.subscription(url), expires)
		})
	})
	if err == nil && !plausible {
		err = errors.New("that is no feed, so this is neither the Node server's data file nor an export")
	}
	if err != nil {
		return fmt.Errorf("under %.200q: %w", url, err)
	}
	return nil
}

// members calls read with the name of each member of an object, to read its value.
func (s *Source) members(read func(name string) error) error {
	return s.within('{', "an object", func() error {
		token, err := s.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string) // the decoder allows nothing else here
		return read(name)
	})
}

// within calls read for each element of an object or a list. Null has none.
func (s *Source) within(opening json.Delim, what string, read func() error) error {
	token, err := s.decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("%s should start here", what)
	}
	for s.decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = s.decoder.Token()
	return err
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

// A nodeProcedure is false in the older format where there is none.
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

// subscription leaves a protocol that it does not know at zero.
func (n nodeSubscription) subscription(feed string) cloud.Subscription {
	s := cloud.Subscription{Topic: feed, Callback: n.URL}
	switch strings.ToLower(n.Protocol) {
	case "http-post", "https-post":
		s.Protocol = cloud.REST
	case "xml-rpc":
		s.Protocol, s.Procedure = cloud.XMLRPC, cmp.Or(string(n.Procedure), "rssCloud.notify")
	case "websub":
		s.Protocol, s.Secret, s.Hub = cloud.WebSub, n.Details.Secret, "/websub"
	}
	return s
}
