package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A draft is a file of mode 0600 that gets its name only once it is whole and on disk.
type draft struct {
	*os.File
	target string
}

func newDraft(target string) (*draft, error) {
	file, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*.part")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("can't write in the folder of %s: %w", target, pathErr.Err)
	}
	return &draft{file, target}, err
}

// keep gives the draft its name. Without replace, that fails if the name is taken.
func (d *draft) keep(replace bool) error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	if !replace {
		// A hard link would do this in one step, but the disks that backups go to often have none.
		claim, err := os.OpenFile(d.target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		claim.Close()
	}
	if err := os.Rename(d.Name(), d.target); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(d.target)); err == nil {
		_ = folder.Sync() // not every system can
		folder.Close()
	}
	return nil
}

// discard removes a draft that was not kept.
func (d *draft) discard() {
	d.Close()
	os.Remove(d.Name())
}
