package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/hosting"
	"rsscloud/internal/database"
)

type hubCmd struct {
	Add    hubAddCmd    `cmd:"" help:"Serve a publisher's own hub, and print the secret of its fat pings."`
	List   hubListCmd   `cmd:"" help:"List the hubs' names, hosts and topics."`
	Remove hubRemoveCmd `cmd:"" help:"Stop serving a hub. Its subscriptions run until their leases end."`
}

// The flags of hubAddCmd are not read from the environment, because RSSCLOUD_TOPICS there applies to the whole cloud.
type hubAddCmd struct {
	dataFlag
	Name   string   `arg:"" help:"Whose it is. Its page shows this."`
	Host   string   `required:"" env:"-" placeholder:"HOST" help:"Its host name, which must lead to this cloud, and differ from that of --public-url."`
	Topics []string `required:"" env:"-" sep:"none" placeholder:"PREFIX" help:"The start of its feeds' URLs. Repeatable."`
}

func (cmd *hubAddCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		h, err := hosting.AddHub(ctx, db, cloud.Hub{Name: cmd.Name, Host: cmd.Host, Topics: cmd.Topics, Created: time.Now()})
		if err != nil {
			return err
		}
		printLine(c.Err, "Added %s at %s, for the feeds under %s. The secret that signs its fat pings is shown only this once:",
			h.Name, h.Host, strings.Join(h.Topics, " and "))
		_, err = fmt.Fprintln(c.Out, h.Secret)
		return err
	})
}

type hubListCmd struct{ dataFlag }

func (cmd *hubListCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		hubs, err := db.Hubs(ctx)
		if err != nil {
			return err
		}
		if len(hubs) == 0 {
			printLine(c.Err, "There are no hubs; `rsscloud hub add NAME --host HOST --topics PREFIX` adds one.")
			return nil
		}
		table := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tHOST\tTOPICS")
		for _, h := range hubs {
			fmt.Fprintf(table, "%s\t%s\t%s\n", h.Name, h.Host, strings.Join(h.Topics, " "))
		}
		return table.Flush()
	})
}

type hubRemoveCmd struct {
	dataFlag
	Name string `arg:"" help:"Its name, as hub list shows it."`
}

func (cmd *hubRemoveCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		found, err := db.RemoveHub(ctx, cmd.Name)
		if err != nil {
			return err
		}
		if !found {
			return errors.New("no hub has that name; `rsscloud hub list` shows the names")
		}
		printLine(c.Err, "Removed %s.", cmd.Name)
		return nil
	})
}
