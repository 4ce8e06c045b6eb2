package websub

import (
	"cmp"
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

var commaBeforeURL = regexp.MustCompile(`(?i),\s*https?://`)

// readIntent reads a request to subscribe or unsubscribe, and whether it must be verified before the reply.
func readIntent(form inbound.Form, mode cloud.Mode) (in cloud.Intent, sync bool, err error) {
	in.Mode = mode
	in.Topic, in.Callback, err = readSubscription(form)
	if err != nil {
		return in, false, err
	}
	in.Protocol, sync, err = readDialect(form)
	if err != nil {
		return in, false, err
	}
	in.Token, _ = form.Lookup("hub.verify_token")
	if len(in.Token) > maxToken {
		return in, false, invalid("hub.verify_token must be %d bytes at most", maxToken)
	}
	if mode == cloud.Unsubscribe {
		return in, sync, nil
	}
	format, err := readFormat(form)
	if err != nil {
		return in, false, err
	}
	if format != 0 {
		in.Subscription = in.WithFormat(format)
	}
	in.OnlyNew, err = inbound.OnlyNew(form)
	if err != nil {
		return in, false, err
	}
	if in.OnlyNew && !in.Protocol.TakesEntries() {
		return in, false, invalid("only=new needs a subscription that is sent entries; add format=json or format=atom")
	}
	in.Secret, _ = form.Lookup("hub.secret")
	if len(in.Secret) > maxSecret {
		return in, false, invalid("hub.secret must be under %d bytes", maxSecret+1)
	}
	in.Lease, err = readLease(form.Get("hub.lease_seconds"))
	return in, sync, err
}

func readSubscription(form inbound.Form) (topic, callback string, err error) {
	// WebSub, section 5.1.1, says to decode both URLs. The topic is left for the core to decode when it finds the feed,
	// because NewsBlur and Feedbin refuse a verification that does not spell the topic as they did.
	topic = form.Get("hub.topic")
	callback = uri.DecodeUnreserved(form.Get("hub.callback"))
	if topic == "" {
		return "", "", invalid("hub.topic is missing")
	}
	if callback == "" {
		return "", "", invalid("hub.callback is missing")
	}
	return topic, callback, nil
}

// readDialect tells PuSH 0.3 from WebSub by hub.verify, which only PuSH 0.3 has (section 6.1). The first known value
// counts, and an unknown value is an error only if no known one follows.
func readDialect(form inbound.Form) (protocol cloud.Protocol, sync bool, err error) {
	for _, field := range form {
		if !hasName(field, "hub.verify") {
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

// readFormat returns the Superfeedr format that the form asks for, or 0 if it asks for none.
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

// readLease returns 0, which means the default, if the lease is empty or not positive. NewsBlur sends negative leases.
func readLease(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		return 0, invalid("hub.lease_seconds must be a number of seconds, not %q", inbound.Clip(text))
	}
	seconds = max(math.Ceil(seconds), 0)
	seconds = min(seconds, maxLease.Seconds())
	return time.Duration(seconds) * time.Second, nil
}

// readPublished returns the feeds that a ping names, once each.
func readPublished(form inbound.Form) ([]string, error) {
	var urls []string
	for _, field := range form {
		if !hasName(field, "hub.url") && !hasName(field, "hub.topic") {
			continue
		}
		for _, url := range splitURLs(strings.TrimSpace(field.Value)) {
			if url == "" || slices.Contains(urls, url) {
				continue
			}
			urls = append(urls, url)
			if len(urls) > cloud.MaxURLs {
				return nil, invalid("hub.url may name %d feeds at most", cloud.MaxURLs)
			}
		}
	}
	if len(urls) == 0 {
		return nil, invalid("hub.url is missing")
	}
	return urls, nil
}

// splitURLs splits Superfeedr's comma-separated list of URLs. A comma is a separator only if another URL follows it.
func splitURLs(value string) []string {
	if !strings.Contains(value, ",") {
		return []string{value}
	}
	var urls []string
	start := 0
	for _, comma := range commaBeforeURL.FindAllStringIndex(value, cloud.MaxURLs) {
		urls = append(urls, strings.TrimSpace(value[start:comma[0]]))
		start = comma[0] + 1
	}
	urls = append(urls, strings.TrimSpace(value[start:]))
	// If the first URL has another URL inside it, the commas may be part of it too, as in the URLs of feed mixers.
	// Pinging the whole value as well as its parts costs one fetch, while a wrong guess would lose the change.
	if len(urls) > 1 && strings.Count(urls[0], "://") > 1 {
		if _, err := cloud.ParseURL(value); err == nil {
			urls = append(urls, value)
		}
	}
	return urls
}

// hasName reports whether a field has the name. It also matches name[] and name[0], with which PHP sends a list.
func hasName(field inbound.Field, name string) bool {
	base, _, _ := strings.Cut(field.Name, "[")
	return strings.EqualFold(base, name)
}

// readNumber reads a whole number from 1 up. It returns fallback if the number is missing, and limit if it is larger.
func readNumber(form inbound.Form, name string, fallback, limit int) (int, error) {
	text := form.Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	overflowed := n == math.MaxInt
	if n < 1 || (err != nil && !overflowed) {
		return 0, invalid("%s must be a whole number from 1 up, not %q", name, inbound.Clip(text))
	}
	return min(n, limit), nil
}

func readFlag(form inbound.Form, name string) (bool, error) {
	set, err := strconv.ParseBool(cmp.Or(strings.ToLower(form.Get(name)), "false"))
	if err != nil {
		return false, invalid("%s must be true or false, not %q", name, inbound.Clip(form.Get(name)))
	}
	return set, nil
}
