package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"rsscloud/cloud"
	"rsscloud/internal/archive"
	"rsscloud/internal/database"
	"rsscloud/postgres"
	"rsscloud/sqlite"
)

type importCmd struct {
	File *os.File `arg:"" help:"The Node server's subscriptions.v2.json or subscriptions.json, or an export; - is standard input."`
	dataFlag
}

func (i *importCmd) Run(ctx context.Context, c console) error {
	defer i.File.Close()
	info, err := i.File.Stat()
	if err != nil {
		return err
	}
	bar := newProgress(c.Err, "reading", info.Size())
	defer bar.clear()
	source := archive.NewSource(trackedReader{ctx, i.File, bar})
	if source.IsDatabase() {
		return fmt.Errorf("%s is a database, and needs no import: `rsscloud serve --data` takes a backup as it is", i.File.Name())
	}
	scratch, err := i.newDraft()
	if err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	defer scratch.discard()
	spool := archive.NewSpool(scratch, time.Now())

	var restored map[string]int
	name, export := database.Describe(i.Data), source.IsExport()
	if export {
		restored, err = i.restore(ctx, source, spool)
	} else {
		err = source.ReadNode(spool.Add)
	}
	if bar.clear(); err != nil {
		return fmt.Errorf("%s: %w; nothing was imported", i.File.Name(), err)
	}
	if restored != nil {
		_, err := fmt.Fprintf(c.Out, "Restored the whole cloud into %s. Feeds: %s. Subscriptions: %s. Events: %s.\n",
			name, commas(restored["feeds"]), commas(restored["subscriptions"]), commas(restored["events"]))
		return err
	}
	counts, err := i.merge(ctx, c, spool)
	if err != nil {
		return err
	}
	report := importReport(name, counts, spool.Skipped)
	if export {
		report += "Only subscriptions were taken, because " + name + " exists. Into a new --data, an export is restored whole.\n"
	} else if newer := newerNodeFile(i.File.Name()); newer != "" {
		report += "There is also " + newer + ", which the Node server writes in place of this file. Import that too.\n"
	}
	_, err = fmt.Fprint(c.Out, report)
	return err
}

// restore makes the data from an export, and returns the rows in each table. If there is some already, whose ids
// mean other things, it returns nil and spools the subscriptions.
func (i *importCmd) restore(ctx context.Context, source *archive.Source, spool *archive.Spool) (map[string]int, error) {
	d, err := i.newDraft()
	if err != nil {
		return nil, err
	}
	defer d.discard()
	rows, err := sqlite.Restore(ctx, d.Name(), source)
	if err != nil {
		return nil, err
	}
	if postgres.IsURL(i.Data) {
		if err := copyToPostgres(ctx, d.Name(), i.Data); !errors.Is(err, postgres.ErrNotEmpty) {
			return rows, err
		}
	} else if _, err := os.Stat(i.Data); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(i.Data + "-wal"); err == nil {
			return nil, fmt.Errorf("%s-wal is left from other data, and SQLite would apply it to this; move it away", i.Data)
		}
		return rows, d.keep(false)
	}
	return nil, dataFlag{d.Name()}.withData(ctx, func(db database.Store) error { return db.EachSubscription(ctx, spool.Add) })
}

// newDraft makes a temporary file: for SQLite, where it can become the data file.
func (i *importCmd) newDraft() (*draft, error) {
	if postgres.IsURL(i.Data) {
		return newDraft(filepath.Join(database.Scratch(i.Data), "rsscloud"))
	}
	return newDraft(i.Data)
}

// copyToPostgres takes an export by way of an SQLite file, where it has been checked and upgraded.
func copyToPostgres(ctx context.Context, file, dataURL string) error {
	defer os.Remove(file + ".lock")
	db, err := sqlite.Open(ctx, file) // which frees its claims
	if err != nil {
		return err
	}
	return errors.Join(postgres.Restore(ctx, dataURL, db.Dump), db.Close())
}

func (i *importCmd) merge(ctx context.Context, c console, spool *archive.Spool) (total cloud.ImportCounts, err error) {
	db, err := database.OpenShared(ctx, i.Data)
	served := false
	if err == nil {
		served, _ = db.InUse() // it only decides the pace
	} else {
		db, err = database.Open(ctx, i.Data) // it may be new, or old
	}
	if err != nil {
		return total, fmt.Errorf("--data: %w", err)
	}
	bar := newProgress(c.Err, "storing", int64(spool.Count))
	defer bar.clear()
	err = spool.Drain(func(batch []cloud.Import) error {
		start := time.Now()
		n, err := db.Import(ctx, batch, start)
		total.Added, total.Extended, total.Kept = total.Added+n.Added, total.Extended+n.Extended, total.Kept+n.Kept
		if bar.add(len(batch)); served && !postgres.IsURL(i.Data) {
			time.Sleep(time.Since(start)) // SQLite keeps no queue, so the server writes only while we don't
		}
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		err = fmt.Errorf("stopped after %s of %s subscriptions: %w; run it again for the rest", commas(total.Added+total.Extended+total.Kept), commas(spool.Count), err)
	}
	return total, errors.Join(err, db.Close())
}

func importReport(name string, n cloud.ImportCounts, skipped map[string]int) string {
	var b strings.Builder
	line := func(n int, what string) { fmt.Fprintf(&b, "%11s %s\n", commas(n), what) }
	fmt.Fprintf(&b, "Subscriptions for %s:\n", name)
	if line(n.Added, "added"); n.Extended > 0 {
		line(n.Extended, "already here, and given the file's longer lease")
	}
	if n.Kept > 0 {
		line(n.Kept, "already here, and left as they were")
	}
	for _, why := range slices.Sorted(maps.Keys(skipped)) {
		line(skipped[why], "skipped: "+why)
	}
	return b.String()
}

// newerNodeFile finds the file that an upgraded Node server writes, leaving the old one stale.
func newerNodeFile(name string) string {
	newer := strings.TrimSuffix(strings.TrimSuffix(name, ".json"), ".v1") + ".v2.json"
	if _, err := os.Stat(newer); err != nil {
		return ""
	}
	return newer
}

func commas(n int) string { return humanize.Comma(int64(n)) }
