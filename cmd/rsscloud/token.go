package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/internal/database"
)

type tokenCmd struct {
	Add    tokenAddCmd    `cmd:"" help:"Make a token, and print it this once."`
	List   tokenListCmd   `cmd:"" help:"List the tokens' names and scopes."`
	Revoke tokenRevokeCmd `cmd:"" help:"Revoke a token, and end its sign-ins."`
}

type tokenAddCmd struct {
	dataFlag
	Name  string      `arg:"" help:"Who or what it is for. The log names it beside each change that it makes."`
	Scope cloud.Scope `default:"admin" enum:"admin,read,host" help:"admin may do everything; read may see the admin pages and change nothing; host may upload and delete hosted feeds."`
	Names cloud.Names `env:"-" placeholder:"FEED" help:"With the scope host: a hosted feed's name, or the start of some followed by *."`
}

func (cmd *tokenAddCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		secret, err := admin.AddToken(ctx, db, cloud.Token{Name: cmd.Name, Scope: cmd.Scope, Names: cmd.Names, Created: time.Now()})
		if err != nil {
			return err
		}
		use := "Sign in with it at /admin"
		if cmd.Scope == cloud.ScopeHost {
			use = "Send it as the bearer token of PUT " + cloud.HostedPath + string(cmd.Names)
		}
		printLine(c.Err, "Added %s, with the scope %s. %s. It is shown only this once:", cmd.Name, cmd.Scope, use)
		_, err = fmt.Fprintln(c.Out, secret)
		return err
	})
}

type tokenListCmd struct{ dataFlag }

func (cmd *tokenListCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		tokens, err := db.Tokens(ctx)
		if err != nil {
			return err
		}
		if len(tokens) == 0 {
			printLine(c.Err, "There are no tokens; `rsscloud token add NAME` makes one.")
			return nil
		}
		table := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tSCOPE\tADDED")
		for _, t := range tokens {
			scope := strings.TrimSpace(string(t.Scope) + " " + string(t.Names))
			fmt.Fprintf(table, "%s\t%s\t%s\n", t.Name, scope, t.Created.UTC().Format(time.RFC3339))
		}
		return table.Flush()
	})
}

type tokenRevokeCmd struct {
	dataFlag
	Name string `arg:"" help:"Its name, as token list shows it."`
}

func (cmd *tokenRevokeCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		found, err := db.RevokeToken(ctx, cmd.Name)
		if err != nil {
			return err
		}
		if !found {
			return errors.New("no token has that name; `rsscloud token list` shows the names")
		}
		printLine(c.Err, "Revoked %s.", cmd.Name)
		return nil
	})
}
