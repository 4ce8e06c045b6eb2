package main

import (
	"context"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"rsscloud/internal/archive"
	"rsscloud/internal/database"
)

type exportCmd struct {
	File string `arg:"" optional:"" help:"Where to write it (default: standard output)."`
	copyFlags
}

func (e *exportCmd) Run(ctx context.Context, c console) error {
	return e.withData(ctx, func(db database.Store) error {
		if e.File == "" || e.File == "-" {
			return archive.Write(ctx, c.Out, db.Dump)
		}
		return e.write(e.File, c, func(d *draft) error { return archive.Write(ctx, d, db.Dump) })
	})
}

// copyFlags are those of the commands that copy the data to a file.
type copyFlags struct {
	dataFlag
	Force bool `env:"-" help:"Replace the file if it exists."`
}

func (f copyFlags) write(target string, c console, fill func(*draft) error) error {
	if old, err := os.Stat(target); err == nil {
		for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
			if own, err := os.Stat(f.Data + suffix); err == nil && os.SameFile(old, own) {
				return fmt.Errorf("%s is the cloud's own data; name another file", target)
			}
		}
		if !old.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file; name one", target)
		} else if !f.Force {
			return fmt.Errorf("%s exists; name another file, or add --force", target)
		}
	}
	d, err := newDraft(target)
	if err != nil {
		return err
	}
	defer d.discard()
	if err := fill(d); err != nil {
		return err
	}
	info, err := d.Stat()
	if err != nil {
		return err
	}
	if err := d.keep(f.Force); err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.Out, "Wrote %s (%s). It holds subscribers' secrets.\n", target, humanize.Bytes(uint64(info.Size())))
	return err
}
