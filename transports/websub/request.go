package websub

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
)

const (
	maxSecret = 199 // WebSub, section 5.1
	maxToken  = 1024
	// maxLease only keeps the arithmetic in range. The core grants far less.
	maxLease = 100 * 365 * 24 * time.Hour
)

var nextURL = regexp.MustCompile(`(?i),\s*https?://`)

// readIntent reads a request to subscribe or unsubscribe, and whether it must be verified before the reply.
func readIntent(form inbound.Form, mode cloud.Mode) (in cloud.Intent, sync bool, err error) {
	in.Mode = mode
	if in.Topic, in.Callback, err = readSubscription(form); err != nil {
		return in, false, err
	}
	if in.Protocol, sync, err = readDialect(form); err != nil {
		return in, false, err
	}
	if in.Token, _ = form.Lookup("hub.verify_token"); len(in.Token) > maxToken {
		return in, false, invalid("hub.verify_token must be %d bytes at most", maxToken)
	}
	if mode == cloud.Unsubscribe {
		return in, sync, nil
	}
	if format, err := readFormat(form); err != nil {
		return in, false, err
	} else if format != 0 {
		in.Subscription = in.WithFormat(format)
	}
	if in.Secret, _ = form.Lookup("hub.secret"); len(in.Secret) > maxSecret {
		return in, false, invalid("hub.secret must be under %d bytes", maxSecret+1)
	}
	in.Lease, err = readLease(form.Get("hub.lease_seconds"))
	return in, sync, err
}

func readSubscription(form inbound.Form) (topic, callback string, err error) {
	// WebSub, section 5.1.1, has both URLs decoded. For the topic the core does that when it finds the feed, because
	// NewsBlur and Feedbin refuse a verification that does not spell it as they did.
	topic, callback = form.Get("hub.topic"), uri.DecodeUnreserved(form.Get("hub.callback"))
	if topic == "" {
		return "", "", invalid("hub.topic is missing")
	}
	if callback == "" {
		return "", "", invalid("hub.callback is missing")
	}
	return topic, callback, nil
}

// readDialect takes the first known value of hub.verify, which only PuSH 0.3 has (section 6.1).
func readDialect(form inbound.Form) (protocol cloud.Protocol, sync bool, err error) {
	for _, field := range form {
		if !named(field, "hub.verify") {
			continue
		}
		for value := range strings.SplitSeq(field.Value, ",") {
			switch strings.ToLower(strings.TrimSpace(value)) {
			case "sync":
				return cloud.PuSH, true, nil
			case "async":
				return cloud.PuSH, false, nil
			case "":
			default:
				err = invalid("hub.verify must include sync or async")
			}
		}
	}
	return cloud.WebSub, false, err
}

// readFormat returns the one of Superfeedr's formats that is asked for, or 0.
func readFormat(form inbound.Form) (cloud.Protocol, error) {
	switch format := form.Get("format"); strings.ToLower(format) {
	case "":
		return 0, nil
	case "atom":
		return cloud.SuperfeedrAtom, nil
	case "json":
		return cloud.SuperfeedrJSON, nil
	default:
		return 0, invalid("format must be atom or json, not %q", inbound.Clip(format))
	}
}

// readLease returns 0, for the default, if the lease is empty or not positive; NewsBlur sends negative ones.
func readLease(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		return 0, invalid("hub.lease_seconds must be a number of seconds, not %q", inbound.Clip(text))
	}
	return time.Duration(min(max(math.Ceil(seconds), 0), maxLease.Seconds())) * time.Second, nil
}

// readPublished returns the feeds that a ping names, once each.
func readPublished(form inbound.Form) ([]string, error) {
	var urls []string
	for _, field := range form {
		if !named(field, "hub.url") && !named(field, "hub.topic") {
			continue
		}
		for _, url := range splitURLs(strings.TrimSpace(field.Value)) {
			if url == "" || slices.Contains(urls, url) {
				continue
			}
			if urls = append(urls, url); len(urls) > cloud.MaxURLs {
				return nil, invalid("hub.url may name %d feeds at most", cloud.MaxURLs)
			}
		}
	}
	if len(urls) == 0 {
		return nil, invalid("hub.url is missing")
	}
	return urls, nil
}

// splitURLs reads Superfeedr's list, A,B. A comma separates only where another URL starts.
func splitURLs(value string) []string {
	if !strings.Contains(value, ",") {
		return []string{value}
	}
	var urls []string
	start := 0
	for _, comma := range nextURL.FindAllStringIndex(value, cloud.MaxURLs) {
		urls = append(urls, strings.TrimSpace(value[start:comma[0]]))
		start = comma[0] + 1
	}
	urls = append(urls, strings.TrimSpace(value[start:]))
	// A URL that holds one URL may hold a list of them, as those of feed mixers do. Pinging the whole as well as its
	// parts costs one fetch, while a wrong guess would lose the change.
	if len(urls) > 1 && strings.Count(urls[0], "://") > 1 {
		if _, err := cloud.ParseURL(value); err == nil {
			urls = append(urls, value)
		}
	}
	return urls
}

// named also matches the name[] and name[0] with which PHP sends a list.
func named(field inbound.Field, name string) bool {
	base, _, _ := strings.Cut(field.Name, "[")
	return strings.EqualFold(base, name)
}
