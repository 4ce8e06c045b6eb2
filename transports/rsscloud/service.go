package rsscloud

import (
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/hosting"
	"rsscloud/cloud/subscribe"
	"rsscloud/transports/internal/inbound"
)

// Core holds the services of the cloud that this package calls.
type Core struct {
	Checker       *check.Checker
	Subscriptions *subscribe.Service
	Uploads       *hosting.Uploads
}

// A Service passes decoded calls to the core. Its methods return an error only for a call that is too malformed to
// reach the core. The core's own refusals are in the Result.
type Service struct {
	core       Core
	registered string // the message for a successful registration
}

// NewService returns the Service of a cloud.
func NewService(core Core) *Service {
	return &Service{core: core, registered: registered(core.Subscriptions.Lease())}
}

// PleaseNotify registers a callback. As at the reference server, it succeeds if any of its URLs does.
func (s *Service) PleaseNotify(call inbound.Call, r Request) (Result, error) {
	r.URLs = withoutEmpty(r.URLs)
	registration, err := r.Registration(call.Caller)
	if err != nil {
		return Result{}, err
	}
	refusals, err := s.core.Subscriptions.Register(call.Request.Context(), registration)
	if err != nil {
		return Failed(registrationRefused(registration.Callback, err)), nil
	}
	return s.registrationResult(r.URLs, refusals), nil
}

// registrationResult sums up a registration. refusals holds an error or nil for each URL.
func (s *Service) registrationResult(urls []string, refusals []error) Result {
	var result Result
	var firstRefusal error
	var messages []string
	for i, url := range urls {
		feed := FeedResult{URL: url, Success: refusals[i] == nil}
		if !feed.Success {
			refusal := feedRefused("subscription", url, refusals[i])
			if firstRefusal == nil {
				firstRefusal = refusal
			}
			feed.Message = refusal.Error()
			messages = append(messages, feed.Message)
		}
		if len(urls) > 1 {
			result.Feeds = append(result.Feeds, feed)
		}
	}
	if len(messages) < len(urls) {
		result.Message = strings.Join(append([]string{s.registered}, messages...), " ")
		return result
	}
	// Every URL was refused. The error has the code of the first refusal and the messages of all.
	all := *cloud.AsError(firstRefusal)
	all.Message = strings.Join(messages, " ")
	result.Message = all.Message
	result.Err = &all
	return result
}

// Ping says that feeds have changed. As at the reference server, it succeeds whether or not they have.
func (s *Service) Ping(call inbound.Call, urls ...string) (Result, error) {
	urls = withoutEmpty(urls)
	if len(urls) == 0 {
		return Result{}, Missing("url")
	}
	if len(urls) > cloud.MaxURLs {
		return Result{}, cloud.Errorf(cloud.Invalid, "Can't accept the ping because it names more than %d URLs.", cloud.MaxURLs)
	}
	err := s.core.Checker.Ping(call.Request.Context(), call.Caller, urls...)
	return pingResult(strings.Join(urls, " or "), err), nil
}

// PingWeblog says that a site has changed. The feeds are the call's optional arguments, and may be empty.
func (s *Service) PingWeblog(call inbound.Call, weblog cloud.Weblog, feeds ...string) (Result, error) {
	if weblog.Site == "" {
		return Result{}, Missing("url")
	}
	feeds = slices.Compact(withoutEmpty(feeds))
	// Clients often repeat the site as the URL to check, which says nothing about where its feed is.
	feeds = slices.DeleteFunc(feeds, func(feed string) bool { return feed == weblog.Site })
	subject := weblog.Site
	if len(feeds) > 0 {
		subject = feeds[0]
	}
	err := s.core.Checker.PingWeblog(call.Request.Context(), call.Caller, weblog, feeds...)
	return pingResult(subject, err), nil
}

func pingResult(url string, err error) Result {
	if err != nil {
		return Failed(feedRefused("ping", url, err))
	}
	return Result{Message: pinged}
}

func withoutEmpty(urls []string) []string {
	return slices.DeleteFunc(slices.Clone(urls), func(url string) bool { return url == "" })
}

// SaveRss makes or replaces a hosted feed, and returns its URL.
func (s *Service) SaveRss(call inbound.Call, name, token, contentType string, feed []byte) (url string, err error) {
	publisher := hosting.Publisher{Caller: call.Caller, Secret: token}
	_, err = s.core.Uploads.Put(call.Request.Context(), publisher, name, contentType, feed)
	return s.core.Uploads.URL(name), err
}
