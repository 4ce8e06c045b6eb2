package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rsscloud/transports/client"
)

type pingCmd struct {
	URL     webURL        `arg:"" help:"The feed, or a page that links to it."`
	Cloud   []webURL      `placeholder:"URL" sep:"none" help:"A cloud to ping in place of those that the feed names: its base URL, /ping, /RPC2 or /soap."`
	Hub     []webURL      `placeholder:"URL" sep:"none" help:"A hub to ping in place of those that the feed names."`
	Wait    bool          `help:"First wait until the feed differs from the cloud's copy or, failing that, until caches have read it anew."`
	File    string        `placeholder:"PATH" help:"First wait until the feed that is served matches this file."`
	Expect  string        `placeholder:"TEXT" help:"First wait until the feed that is served holds this text."`
	Timeout time.Duration `default:"10m" help:"How long to wait."`
}

// Validate is called by kong, before Run.
func (cmd *pingCmd) Validate() error {
	if cmd.Timeout <= 0 {
		return errors.New("--timeout takes a duration such as 90s or 10m")
	}
	return nil
}

func (cmd *pingCmd) Run(ctx context.Context, c console) error {
	var web client.Client
	var waitErr error
	if cmd.Wait || cmd.File != "" || cmd.Expect != "" {
		waitErr = cmd.wait(ctx, &web, c)
	}
	// The ping is sent even if the wait timed out, because it does no harm and a cloud may recheck the feed later.
	if waitErr != nil && !errors.Is(waitErr, errNotServed) {
		return printableError(waitErr)
	}
	pingErr := cmd.ping(ctx, &web, c)
	return printableError(cmp.Or(waitErr, pingErr))
}

// ping reads the feed to find its clouds and hubs, and pings them.
func (cmd *pingCmd) ping(ctx context.Context, web *client.Client, c console) error {
	feed, err := web.Discover(ctx, string(cmd.URL))
	services := cmd.services(feed)
	switch {
	case err != nil && len(services) == 0:
		return fmt.Errorf("%s can't be read: %w", cmd.URL, err)
	case err != nil:
		// The services that were named may see what this machine can't.
		printLine(c.Err, "%s can't be read from here: %v", cmd.URL, err)
		feed.Asked = string(cmd.URL)
		feed.Topic = string(cmd.URL)
	case len(services) == 0:
		return fmt.Errorf("%s names no usable cloud or hub; give one with --cloud or --hub, or run rsscloud check for the tags to add", feed.Asked)
	}
	return pingAll(ctx, web, c, feed, services)
}

// pingAll pings each service, prints its answer, and fails if any ping did.
func pingAll(ctx context.Context, web *client.Client, c console, feed client.Feed, services []client.Service) error {
	var pinged, failed int
	for _, s := range services {
		to, err := s.PingURL()
		if err != nil {
			printLine(c.Out, "skipped  %s: %v", s.URL, err)
			continue
		}
		for _, name := range feedURLsAt(feed, s) {
			answer, err := web.Ping(ctx, s, name)
			pinged++
			if err != nil {
				failed++
				printLine(c.Out, "FAILED   %s, for %s: %v", to, name, err)
			} else {
				printLine(c.Out, "pinged   %s, for %s: %s", to, name, cmp.Or(answer, "true"))
			}
		}
	}
	switch {
	case pinged == 0:
		return errors.New("nothing was pinged; give the address that takes pings with --cloud or --hub")
	case failed > 0:
		return fmt.Errorf("%d of %s failed", failed, plural(pinged, "ping"))
	}
	return nil
}

// feedURLsAt returns the URLs under which a service's subscribers may know the feed. A hub's subscribers should use the
// feed's self link, but not all do.
func feedURLsAt(feed client.Feed, s client.Service) []string {
	return slices.CompactFunc([]string{feed.NameAt(s), feed.Asked}, client.SameURL)
}

// services returns those that the flags name or, if there are none, those that the feed names.
func (cmd *pingCmd) services(feed client.Feed) (named []client.Service) {
	for _, u := range cmd.Cloud {
		named = append(named, u.asCloud())
	}
	for _, u := range cmd.Hub {
		named = append(named, u.asHub())
	}
	if named == nil {
		return feed.Services()
	}
	return named
}
