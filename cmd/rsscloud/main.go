// Rsscloud is a notification cloud for feeds: publishers ping it, and it tells their subscribers.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve   serveCmd   `cmd:"" help:"Run the cloud."`
	Demo    demoCmd    `cmd:"" help:"Watch a blog, a cloud and three readers work together, with no network."`
	Ping    pingCmd    `cmd:"" help:"Tell a feed's cloud and hubs that it has changed."`
	Check   checkCmd   `cmd:"" help:"Test whether a feed is set up right, and print what to paste if it is not."`
	Watch   watchCmd   `cmd:"" help:"Print each change of some feeds, or run a command for it, from behind any network."`
	Compare compareCmd `cmd:"" help:"Measure rssCloud, WebSub, PubSubHubbub 0.3 and polling side by side."`
	Status  statusCmd  `cmd:"" help:"Say whether the cloud is running, and what its data holds."`
	Token   tokenCmd   `cmd:"" help:"Manage the tokens of the admin pages and of hosted feeds."`
	Hub     hubCmd     `cmd:"" help:"Manage branded hubs."`
	Import  importCmd  `cmd:"" help:"Take in the Node server's subscriptions, or an export."`
	Export  exportCmd  `cmd:"" help:"Write all the data as JSON lines."`
	Backup  backupCmd  `cmd:"" help:"Copy the data file, also while it is being served."`
	Version versionCmd `cmd:"" help:"Print the version."`
}

// A console is where a command writes: results to Out, progress and logs to Err.
type console struct{ Out, Err io.Writer }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(new(commands),
		kong.Name("rsscloud"),
		kong.Description("A notification cloud for feeds: rssCloud, WebSub and PubSubHubbub."),
		kong.DefaultEnvars("RSSCLOUD"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(console{Out: os.Stdout, Err: os.Stderr}),
	)
	command.FatalIfErrorf(command.Run())
}
