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

func (cmd *importCmd) Run(ctx context.Context, c console) error {
	defer cmd.File.Close()
	info, err := cmd.File.Stat()
	if err != nil {
		return err
	}
	bar := newProgress(c.Err, "reading", info.Size())
	defer bar.clear()
	source := archive.NewSource(trackedReader{ctx, cmd.File, bar})
	if source.IsDatabase() {
		return fmt.Errorf("%s is a database, and needs no import: `rsscloud serve --data` takes a backup as it is", cmd.File.Name())
	}
	scratch, err := cmd.newTempFile()
	if err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	defer scratch.discard()
	spool := archive.NewSpool(scratch, time.Now())

	var restored map[string]int
	isExport := source.IsExport()
	if isExport {
		restored, err = cmd.restore(ctx, source, spool)
	} else {
		err = source.ReadNode(spool.Add)
	}
	bar.clear()
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was imported", cmd.File.Name(), err)
	}
	name := database.Describe(cmd.Data)
	if restored != nil {
		_, err := fmt.Fprintf(c.Out, "Restored the whole cloud into %s. Feeds: %s. Subscriptions: %s. Events: %s.\n",
			name, commas(restored["feeds"]), commas(restored["subscriptions"]), commas(restored["events"]))
		return err
	}
	counts, err := cmd.merge(ctx, c, spool)
	if err != nil {
		return err
	}
	report := importReport(name, counts, spool.Skipped)
	if isExport {
		report += "Only subscriptions were taken, because " + name + " exists. Into a new --data, an export is restored whole.\n"
	} else if newer := newerNodeFile(cmd.File.Name()); newer != "" {
		report += "There is also " + newer + ", which the Node server writes in place of this file. Import that too.\n"
	}
	_, err = fmt.Fprint(c.Out, report)
	return err
}

// restore creates the data from an export, and returns the number of rows in each table. If the data already exists,
// the export's IDs would mean other things there, so restore only adds the subscriptions to the spool and returns nil.
func (cmd *importCmd) restore(ctx context.Context, source *archive.Source, spool *archive.Spool) (map[string]int, error) {
	file, err := cmd.newTempFile()
	if err != nil {
		return nil, err
	}
	defer file.discard()
	rows, err := sqlite.Restore(ctx, file.Name(), source)
	if err != nil {
		return nil, err
	}
	err = cmd.install(ctx, file)
	if !errors.Is(err, errDataExists) {
		return rows, err
	}
	restored := dataFlag{Data: file.Name()}
	return nil, restored.withData(ctx, func(db database.Store) error { return db.EachSubscription(ctx, spool.Add) })
}

var errDataExists = errors.New("the data already exists")

// install makes a restored SQLite file the cloud's data. It returns errDataExists if the cloud already has data.
func (cmd *importCmd) install(ctx context.Context, file *pendingFile) error {
	if postgres.IsURL(cmd.Data) {
		err := copyToPostgres(ctx, file.Name(), cmd.Data)
		if errors.Is(err, postgres.ErrNotEmpty) {
			return errDataExists
		}
		return err
	}
	if _, err := os.Stat(cmd.Data); !errors.Is(err, fs.ErrNotExist) {
		return errDataExists
	}
	if _, err := os.Stat(cmd.Data + "-wal"); err == nil {
		return fmt.Errorf("%s-wal is left from other data, and SQLite would apply it to this; move it away", cmd.Data)
	}
	return file.commit(false)
}

// newTempFile makes a temporary file. With SQLite it lies beside the data file, so that it can be renamed to that.
func (cmd *importCmd) newTempFile() (*pendingFile, error) {
	if postgres.IsURL(cmd.Data) {
		return newPendingFile(filepath.Join(database.Scratch(cmd.Data), "rsscloud"))
	}
	return newPendingFile(cmd.Data)
}

// copyToPostgres copies a restored SQLite file into PostgreSQL. An export goes by way of such a file because it is
// checked and upgraded there.
func copyToPostgres(ctx context.Context, file, dataURL string) error {
	defer os.Remove(file + ".lock")
	db, err := sqlite.Open(ctx, file) // opening it releases the claims that it holds
	if err != nil {
		return err
	}
	err = postgres.Restore(ctx, dataURL, db.Dump)
	return errors.Join(err, db.Close())
}

// openData opens the data, beside a server if one is running on it, and reports whether one is.
func (cmd *importCmd) openData(ctx context.Context) (db database.Store, inUse bool, err error) {
	db, err = database.OpenShared(ctx, cmd.Data)
	if err != nil {
		db, err = database.Open(ctx, cmd.Data) // the data may have to be created or upgraded
		return db, false, err
	}
	inUse, _ = db.InUse() // the answer only decides the import's pace
	return db, inUse, nil
}

// merge adds the spooled subscriptions to the data, one batch at a time.
func (cmd *importCmd) merge(ctx context.Context, c console, spool *archive.Spool) (total cloud.ImportCounts, err error) {
	db, inUse, err := cmd.openData(ctx)
	if err != nil {
		return total, fmt.Errorf("--data: %w", err)
	}
	bar := newProgress(c.Err, "storing", int64(spool.Count))
	defer bar.clear()
	err = spool.Drain(func(batch []cloud.Import) error {
		start := time.Now()
		counts, err := db.Import(ctx, batch, start)
		total.Added += counts.Added
		total.Extended += counts.Extended
		total.Kept += counts.Kept
		bar.add(len(batch))
		if inUse && !postgres.IsURL(cmd.Data) {
			// SQLite does not queue its writers, so the server can write only while the import pauses.
			time.Sleep(time.Since(start))
		}
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		done := total.Added + total.Extended + total.Kept
		err = fmt.Errorf("stopped after %s of %s subscriptions: %w; run it again for the rest", commas(done), commas(spool.Count), err)
	}
	return total, errors.Join(err, db.Close())
}

func importReport(name string, n cloud.ImportCounts, skipped map[string]int) string {
	var b strings.Builder
	line := func(n int, what string) { fmt.Fprintf(&b, "%11s %s\n", commas(n), what) }
	fmt.Fprintf(&b, "Subscriptions for %s:\n", name)
	line(n.Added, "added")
	if n.Extended > 0 {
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

// newerNodeFile returns the file that an upgraded Node server writes in place of this one, or "" if there is none.
func newerNodeFile(name string) string {
	newer := strings.TrimSuffix(strings.TrimSuffix(name, ".json"), ".v1") + ".v2.json"
	if _, err := os.Stat(newer); err != nil {
		return ""
	}
	return newer
}

func commas(n int) string { return humanize.Comma(int64(n)) }
