package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"rsscloud/internal/diagnose"
	"rsscloud/internal/stage"
	"rsscloud/transports/client"
)

type checkCmd struct {
	URL            webURL `arg:"" help:"The feed, or a page that links to it."`
	Suggest        webURL `placeholder:"URL" help:"Base URL of the rsscloud server to name in tags that are missing."`
	Callback       webURL `placeholder:"URL" and:"callback" help:"Where a cloud elsewhere can reach this command, for a trial subscription."`
	CallbackListen string `placeholder:"HOST:PORT" and:"callback" help:"The address that --callback leads to."`
	Strict         bool   `help:"Fail on warnings too."`
	JSON           bool   `help:"Print the findings as JSON."`
}

func (cmd *checkCmd) Run(ctx context.Context, c console) error {
	host, err := stage.Listen(cmp.Or(cmd.CallbackListen, "127.0.0.1:0"), nil)
	if err != nil {
		return fmt.Errorf("--callback-listen: %w", err)
	}
	defer host.Close()
	subscriber := &client.Subscriber{
		URL:    cmp.Or(string(cmd.Callback), host.URL),
		Notify: func(context.Context, client.Notification) error { return nil },
	}
	defer subscriber.Close()
	host.Serve(subscriber)

	report := diagnose.Feed(ctx, string(cmd.URL), diagnose.Options{Subscriber: subscriber, Suggest: string(cmd.Suggest)})
	if err := ctx.Err(); err != nil {
		return err
	}
	if cmd.JSON {
		err = printJSON(c.Out, report)
	} else {
		printReport(c.Out, report)
	}
	faults := report.Count(diagnose.Fault)
	warnings := report.Count(diagnose.Warning)
	if faults > 0 || (cmd.Strict && warnings > 0) {
		return errors.New("found " + plural(faults, "fault") + " and " + plural(warnings, "warning"))
	}
	if !cmd.JSON {
		fmt.Fprintf(c.Out, "No faults, and %s.\n", plural(warnings, "warning"))
	}
	return err
}

func isSkippedTrial(f diagnose.Finding) bool {
	return f.Subject == diagnose.Trial && f.Level == diagnose.Skipped
}

// printReport lists the findings, each with any lines to paste, and then the flags that would improve the report.
func printReport(w io.Writer, report diagnose.Report) {
	printLine(w, "%s", report.URL)
	fmt.Fprintln(w)
	hasPlaceholder := false
	for _, f := range report.Findings {
		level := string(f.Level)
		if f.Level == diagnose.Fault {
			level = strings.ToUpper(level)
		}
		printLine(w, "%-8s %-8s %s", level, f.Subject, f.Message)
		if f.Fix == nil {
			continue
		}
		printLine(w, "%18sPaste %s:", "", f.Fix.Where)
		for _, line := range f.Fix.Lines {
			printLine(w, "%20s%s", "", line)
			if strings.Contains(line, diagnose.Placeholder) {
				hasPlaceholder = true
			}
		}
	}
	fmt.Fprintln(w)
	if hasPlaceholder {
		fmt.Fprintln(w, "Add --suggest URL to have your own rsscloud server in place of YOUR-CLOUD.")
	}
	if slices.ContainsFunc(report.Findings, isSkippedTrial) {
		fmt.Fprintln(w, "For a trial subscription, add --callback and --callback-listen.")
	}
}
