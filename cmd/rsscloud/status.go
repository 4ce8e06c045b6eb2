package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"rsscloud/internal/database"
)

type statusCmd struct {
	dataFlag
	JSON bool `help:"Print JSON."`
}

type cloudStatus struct {
	Data          string    `json:"data"`
	Running       bool      `json:"running"`
	Bytes         int64     `json:"bytes"`
	Feeds         int64     `json:"feeds"`
	Wanted        int64     `json:"wanted"`
	Listed        int64     `json:"listed"`
	Unlisted      int64     `json:"unlisted"`
	Subscriptions int64     `json:"subscriptions"`
	Owed          int64     `json:"owed"`
	FanOuts       int64     `json:"fanOuts"`
	LastChange    time.Time `json:"lastChange,omitzero"`
	Blocks        int64     `json:"blocks"`
	Tokens        int64     `json:"tokens"`
}

func (cmd *statusCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		running, err := db.InUse()
		if err != nil {
			return err
		}
		t, err := db.Totals(ctx)
		if err != nil {
			return err
		}
		s := cloudStatus{
			Data:          database.Describe(cmd.Data),
			Running:       running,
			Bytes:         t.Bytes,
			Feeds:         t.Feeds,
			Wanted:        t.Wanted,
			Listed:        t.Listed,
			Unlisted:      t.Withheld,
			Subscriptions: t.Subscriptions,
			Owed:          t.Owed,
			FanOuts:       t.FanOuts,
			LastChange:    t.LastChange.UTC(),
			Blocks:        t.Blocks,
			Tokens:        t.Tokens,
		}
		if cmd.JSON {
			return printJSON(c.Out, s)
		}
		return s.print(c.Out)
	})
}

func (s cloudStatus) print(w io.Writer) error {
	n := humanize.Comma
	server := "not running"
	if s.Running {
		server = "running"
	}
	changed := "never"
	if !s.LastChange.IsZero() {
		changed = s.LastChange.Format(time.RFC3339) + ", " + humanize.Time(s.LastChange)
	}
	_, err := fmt.Fprintf(w, `Server         %s
Data           %s, %s
Feeds          %s (%s wanted, %s listed, %s unlisted by hand)
Subscriptions  %s
Owed           %s to retry, %s unfinished
Last change    %s
Blocks         %s
Tokens         %s
`, server, s.Data, humanize.Bytes(uint64(s.Bytes)), n(s.Feeds), n(s.Wanted), n(s.Listed), n(s.Unlisted), n(s.Subscriptions),
		plural(int(s.Owed), "notification"), plural(int(s.FanOuts), "fan-out"), changed, n(s.Blocks), n(s.Tokens))
	return err
}
