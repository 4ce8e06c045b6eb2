package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A pendingFile is a temporary file of mode 0600 that is renamed to its target only once it is complete and on disk.
type pendingFile struct {
	*os.File
	target string
}

func newPendingFile(target string) (*pendingFile, error) {
	file, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*.part")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("can't write in the folder of %s: %w", target, pathErr.Err)
	}
	return &pendingFile{File: file, target: target}, err
}

// commit syncs the file and renames it to its target. Unless replace is set, it fails if the target exists.
func (f *pendingFile) commit(replace bool) error {
	if err := f.Sync(); err != nil {
		return errors.Join(err, f.Close())
	}
	if err := f.Close(); err != nil {
		return err
	}
	if !replace {
		// A hard link would check and rename in one step, but the disks that backups go to often have no hard links.
		placeholder, err := os.OpenFile(f.target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		placeholder.Close()
	}
	if err := os.Rename(f.Name(), f.target); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(f.target)); err == nil {
		_ = folder.Sync() // not every system can sync a folder
		folder.Close()
	}
	return nil
}

// discard removes the file, unless it was committed.
func (f *pendingFile) discard() {
	f.Close()
	os.Remove(f.Name())
}
