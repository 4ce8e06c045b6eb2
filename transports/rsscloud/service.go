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
// reach it; the core's own refusals are in the Result.
type Service struct {
	core       Core
	registered string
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
	return s.report(r.URLs, refusals), nil
}

func (s *Service) report(urls []string, refusals []error) Result {
	var result Result
	var first error
	var messages []string
	for i, url := range urls {
		feed := FeedResult{URL: url, Success: refusals[i] == nil}
		if !feed.Success {
			refusal := feedRefused("subscription", url, refusals[i])
			if first == nil {
				first = refusal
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
	all := *cloud.AsError(first)
	all.Message = strings.Join(messages, " ")
	result.Message, result.Err = all.Message, &all
	return result
}

// Ping says that feeds have changed. As at the reference server, it succeeds whether or not they have.
func (s *Service) Ping(call inbound.Call, urls ...string) (Result, error) {
	if urls = withoutEmpty(urls); len(urls) == 0 {
		return Result{}, Missing("url")
	}
	if len(urls) > cloud.MaxURLs {
		return Result{}, cloud.Errorf(cloud.Invalid, "Can't accept the ping because it names more than %d URLs.", cloud.MaxURLs)
	}
	return pingResult(strings.Join(urls, " or "), s.core.Checker.Ping(call.Request.Context(), call.Caller, urls...)), nil
}

// PingWeblog says that a site has changed. The feeds are the call's optional arguments, and may be empty.
func (s *Service) PingWeblog(call inbound.Call, weblog cloud.Weblog, feeds ...string) (Result, error) {
	if weblog.Site == "" {
		return Result{}, Missing("url")
	}
	// Clients often repeat the site as the URL to check, which says nothing about where its feed is.
	feeds = slices.DeleteFunc(slices.Compact(withoutEmpty(feeds)), func(feed string) bool { return feed == weblog.Site })
	subject := weblog.Site
	if len(feeds) > 0 {
		subject = feeds[0]
	}
	return pingResult(subject, s.core.Checker.PingWeblog(call.Request.Context(), call.Caller, weblog, feeds...)), nil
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
	_, err = s.core.Uploads.Put(call.Request.Context(), hosting.Publisher{Caller: call.Caller, Secret: token}, name, contentType, feed)
	return s.core.Uploads.URL(name), err
}
