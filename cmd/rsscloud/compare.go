package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"rsscloud/internal/compare"
	"rsscloud/internal/stage"
	"rsscloud/transports/client"
)

type compareCmd struct {
	Readers   int           `default:"200" help:"Readers of the feed."`
	Posts     int           `default:"5" help:"Posts to time."`
	Every     time.Duration `default:"1s" help:"Time between those posts."`
	PollEvery time.Duration `default:"1s" help:"Time between a polling reader's requests."`
	Entries   int           `default:"20" help:"Posts that the feed keeps."`
	EntrySize size          `default:"2kB" help:"Length of a post's text."`
	Outage    int           `default:"25" help:"Posts published while the readers are down; 0 skips the outage."`
	Patience  time.Duration `default:"30s" help:"How long to wait for a post before counting it lost."`
	Cloud     webURL        `placeholder:"URL" help:"An rssCloud server to measure: its base URL, /pleaseNotify, /RPC2 or /soap (default: one in this process)."`
	Hub       webURL        `placeholder:"URL" help:"A hub to measure (default: one in this process, unless --cloud is given)."`
	Host      string        `default:"127.0.0.1" help:"This machine's address, at which the cloud and the hub reach the blog and the readers."`
	JSON      bool          `help:"Print JSON in place of the table."`
	Chart     string        `placeholder:"FILE" help:"Also draw an SVG chart."`
}

// Validate is called by kong, before Run.
func (cmd *compareCmd) Validate() error {
	switch {
	case cmd.Readers < 1 || cmd.Readers > 5000:
		return errors.New("--readers takes a number from 1 to 5000, since each has a port of its own")
	case cmd.Posts < 1 || cmd.Entries < 1 || cmd.Outage < 0:
		return errors.New("--posts and --entries take 1 or more, and --outage 0 or more")
	case cmd.Every <= 0 || cmd.PollEvery <= 0 || cmd.Patience <= 0:
		return errors.New("--every, --poll-every and --patience take a duration such as 500ms or 2s")
	case float64(cmd.Entries)*float64(cmd.EntrySize) > 16<<20:
		return errors.New("--entries times --entry-size may be 16 MiB at most")
	case cmd.Cloud == "" && cmd.Hub == "" && !isLoopback(cmd.Host):
		return errors.New("--host is for a --cloud or --hub elsewhere; the one in this process reaches loopback only")
	}
	return nil
}

func (cmd *compareCmd) Run(ctx context.Context, c console) (err error) {
	cfg := cmd.config(c)
	if cmd.Cloud == "" && cmd.Hub == "" {
		own, startErr := stage.StartCloud(ctx)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, own.Close()) }()
		cfg.Cloud = own.Service(client.REST)
		cfg.Hub = own.Service(client.WebSub).URL
	}
	report, err := compare.Run(ctx, cfg)
	if err != nil {
		return printableError(err)
	}
	if cmd.JSON {
		if err := printJSON(c.Out, report); err != nil {
			return err
		}
	} else {
		fmt.Fprintln(c.Err)
		for _, line := range report.Table() {
			printLine(c.Out, "%s", line)
		}
	}
	if cmd.Chart != "" {
		if err := os.WriteFile(cmd.Chart, report.Chart(), 0o644); err != nil {
			return fmt.Errorf("--chart: %w", err)
		}
	}
	if failed := report.Failed(); failed > 0 {
		return fmt.Errorf("%d of the %d methods could not be measured", failed, len(report.Results))
	}
	return nil
}

// config translates the flags into the comparison's settings.
func (cmd *compareCmd) config(c console) compare.Config {
	cfg := compare.Config{
		Workload: compare.Workload{
			Readers:   cmd.Readers,
			Posts:     cmd.Posts,
			Every:     compare.Duration(cmd.Every),
			PollEvery: compare.Duration(cmd.PollEvery),
			Entries:   cmd.Entries,
			EntrySize: int(cmd.EntrySize),
			Outage:    cmd.Outage,
		},
		Hub:      string(cmd.Hub),
		Host:     cmd.Host,
		Patience: cmd.Patience,
		Progress: func(step string) { printLine(c.Err, "%s", step) },
	}
	if cmd.Cloud != "" {
		cfg.Cloud = cmd.Cloud.asCloud()
	}
	return cfg
}
