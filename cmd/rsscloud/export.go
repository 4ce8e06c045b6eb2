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

func (cmd *exportCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		if cmd.File == "" || cmd.File == "-" {
			return archive.Write(ctx, c.Out, db.Dump)
		}
		return cmd.write(cmd.File, c, func(file *pendingFile) error { return archive.Write(ctx, file, db.Dump) })
	})
}

// copyFlags are those of the commands that copy the data to a file.
type copyFlags struct {
	dataFlag
	Force bool `env:"-" help:"Replace the file if it exists."`
}

// checkTarget returns an error if writing to target would destroy something that the user did not ask to replace.
func (f copyFlags) checkTarget(target string) error {
	existing, err := os.Stat(target)
	if err != nil {
		return nil // there is nothing to overwrite, and writing reports any other problem
	}
	for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
		own, err := os.Stat(f.Data + suffix)
		if err == nil && os.SameFile(existing, own) {
			return fmt.Errorf("%s is the cloud's own data; name another file", target)
		}
	}
	if !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one", target)
	}
	if !f.Force {
		return fmt.Errorf("%s exists; name another file, or add --force", target)
	}
	return nil
}

// write has fill write a temporary file, and renames that to target if it succeeds.
func (f copyFlags) write(target string, c console, fill func(*pendingFile) error) error {
	if err := f.checkTarget(target); err != nil {
		return err
	}
	file, err := newPendingFile(target)
	if err != nil {
		return err
	}
	defer file.discard()
	if err := fill(file); err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := file.commit(f.Force); err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.Out, "Wrote %s (%s). It holds subscribers' secrets.\n", target, humanize.Bytes(uint64(info.Size())))
	return err
}
