package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/internal/watch"
	"rsscloud/track"
	"rsscloud/transports/client"
)

type watchCmd struct {
	Feeds          []webURL      `arg:"" optional:"" name:"feed" help:"A feed, or a page that links to one."`
	OPML           string        `name:"opml" placeholder:"FILE" help:"Watch the feeds in this file: OPML, or one URL a line."`
	Track          []string      `placeholder:"QUERY" sep:"none" help:"Watch the feed of this track query at --cloud; repeatable."`
	JSON           bool          `name:"json" xor:"output" help:"Print each change as a line of JSON, and not as its URL."`
	Exec           string        `placeholder:"PROGRAM" xor:"output" help:"Run this for each change, with the URL as its last argument. No shell is involved."`
	Arg            []string      `placeholder:"TEXT" sep:"none" help:"An argument for --exec, before the URL; repeatable."`
	Cloud          webURL        `placeholder:"URL" help:"Use this cloud for every feed, in place of each feed's own."`
	Via            watch.Mode    `enum:"callback,stream,poll" default:"callback" help:"The first way to try, of callback, stream and poll."`
	UPnP           bool          `name:"upnp" help:"Have the router forward a port for callbacks, until the watch ends."`
	CallbackListen string        `placeholder:"HOST:PORT" help:"Address to take callbacks on (default: any, and a free port)."`
	CallbackURL    webURL        `placeholder:"URL" help:"Where clouds reach --callback-listen (default: the address that they see)."`
	Interval       time.Duration `default:"5m" help:"How often to fetch a feed that no cloud can tell of."`
	State          string        `placeholder:"DIR" help:"Where to keep the cursors (default: a folder for these arguments under ~/.local/state/rsscloud)."`
}

const registerPath = "/pleaseNotify"

// Validate is called by kong, before Run.
func (cmd *watchCmd) Validate() error {
	switch {
	case len(cmd.Feeds) == 0 && cmd.OPML == "" && len(cmd.Track) == 0:
		return errors.New("name a feed, a file of feeds with --opml, or a query with --track")
	case len(cmd.Track) > 0 && (cmd.Cloud == "" || !strings.HasSuffix(cmd.Cloud.asCloud().URL, registerPath)):
		return errors.New("--track needs --cloud, with the public URL of an rsscloud server")
	case len(cmd.Arg) > 0 && cmd.Exec == "":
		return errors.New("--arg needs --exec")
	case cmd.UPnP && (cmd.Via != watch.Callback || cmd.CallbackURL != ""):
		return errors.New("--upnp sets up callbacks, so it can't be used with --callback-url or another --via")
	case cmd.CallbackURL != "" && (cmd.CallbackListen == "" || strings.ContainsAny(string(cmd.CallbackURL), "?#")):
		return errors.New("--callback-url takes a URL with no query, and needs the --callback-listen that it leads to")
	case cmd.Interval < time.Second:
		return errors.New("--interval takes a duration of a second or more, such as 5m")
	}
	if cmd.Exec == "" {
		return nil
	}
	if _, err := exec.LookPath(cmd.Exec); err != nil {
		return fmt.Errorf("--exec takes a program alone, and --arg each of its arguments: %w", err)
	}
	return nil
}

func (cmd *watchCmd) Run(ctx context.Context, c console) error {
	// A closed terminal or pipe must also end the watch cleanly, or the router would go on forwarding its port.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	if err := cmd.addTrackFeeds(); err != nil {
		return err
	}
	cfg, err := cmd.config(c)
	if err != nil {
		return err
	}
	return printableError(watch.Run(ctx, cfg))
}

// addTrackFeeds adds the feed of each --track query to the feeds to watch.
func (cmd *watchCmd) addTrackFeeds() error {
	for _, terms := range cmd.Track {
		base := strings.TrimSuffix(cmd.Cloud.asCloud().URL, registerPath)
		topic, err := client.TrackURL(base, track.Parameters{Terms: terms})
		if err != nil {
			return fmt.Errorf("--track: %w", err)
		}
		cmd.Feeds = append(cmd.Feeds, webURL(topic))
	}
	return nil
}

// config translates the flags into the watch's settings.
func (cmd *watchCmd) config(c console) (watch.Config, error) {
	feeds, err := cmd.feeds(c)
	if err != nil {
		return watch.Config{}, printableError(err)
	}
	state, err := cmd.stateDir()
	if err != nil {
		return watch.Config{}, fmt.Errorf("--state is needed: %w", err)
	}
	var printing sync.Mutex
	cfg := watch.Config{
		Feeds:       feeds,
		State:       state,
		First:       cmd.Via,
		UPnP:        cmd.UPnP,
		Interval:    cmd.Interval,
		Listen:      cmd.CallbackListen,
		CallbackURL: strings.TrimSuffix(string(cmd.CallbackURL), "/"),
		Say: func(format string, args ...any) {
			printing.Lock()
			defer printing.Unlock()
			printLine(c.Err, format, args...)
		},
	}
	cfg.Report = func(ctx context.Context, change watch.Change) error { return cmd.report(ctx, c, cfg, change) }
	if cmd.Cloud != "" {
		cfg.Cloud = cmd.Cloud.asCloud()
	}
	return cfg, nil
}

// feeds returns the URLs from the arguments and from the --opml file.
func (cmd *watchCmd) feeds(c console) (feeds []string, err error) {
	for _, f := range cmd.Feeds {
		feeds = append(feeds, string(f))
	}
	if cmd.OPML == "" {
		return feeds, nil
	}
	text, err := os.ReadFile(cmd.OPML)
	if err != nil {
		return nil, fmt.Errorf("--opml: %w", err)
	}
	list, err := discovery.ReadList(text, "")
	if err != nil {
		return nil, fmt.Errorf("--opml: %s: %w", cmd.OPML, err)
	}
	for _, f := range list.Feeds {
		if _, err := cloud.ParseURL(f.URL); err != nil {
			printLine(c.Err, "skipping line %d of %s: %.200q %v", f.Line, cmd.OPML, f.URL, err)
		} else {
			feeds = append(feeds, f.URL)
		}
	}
	if len(feeds) == len(cmd.Feeds) {
		return nil, fmt.Errorf("--opml: %s names no feed", cmd.OPML)
	}
	return feeds, nil
}

// stateDir returns the folder for the cursors. The default depends on the feeds and the command, so that a watch finds
// its cursors again after a restart, and two different watches do not move each other's.
func (cmd *watchCmd) stateDir() (string, error) {
	if cmd.State != "" {
		return cmd.State, nil
	}
	home, err := stateHome()
	if err != nil {
		return "", err
	}
	opml := cmd.OPML
	if opml != "" {
		opml, err = filepath.Abs(opml)
		if err != nil {
			return "", err
		}
	}
	feeds := slices.Sorted(slices.Values(cmd.Feeds))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", feeds, opml, cmd.Exec, cmd.Arg))
	return filepath.Join(home, "rsscloud", fmt.Sprintf("watch-%x", sum[:8])), nil
}

// stateHome returns the user's XDG folder for state.
func stateHome() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, ".local", "state"), nil
}

// report passes on one change in the way that the flags ask for.
func (cmd *watchCmd) report(ctx context.Context, c console, cfg watch.Config, change watch.Change) error {
	switch {
	case cmd.Exec != "":
		return cmd.runProgram(ctx, c, cfg, change.URL)
	case cmd.JSON:
		lines := json.NewEncoder(c.Out)
		lines.SetEscapeHTML(false)
		return lines.Encode(change)
	default:
		_, err := fmt.Fprintln(c.Out, printable(change.URL))
		return err
	}
}

// runProgram runs the --exec program for a changed feed. A program that fails is not run again for that change, or it
// would hold up every later one. A program that is cut short because the watch is ending is run again at the next start.
func (cmd *watchCmd) runProgram(ctx context.Context, c console, cfg watch.Config, feedURL string) error {
	program := exec.CommandContext(ctx, cmd.Exec, append(slices.Clone(cmd.Arg), feedURL)...)
	program.Stdout = c.Out
	program.Stderr = c.Err
	program.WaitDelay = 5 * time.Second
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) }
	err := program.Run()
	if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
		cfg.Say("%s failed for %s: %v", cmd.Exec, feedURL, err)
		return nil
	}
	return err
}
