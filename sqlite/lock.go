package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// ErrInUse is the error from Open while a server has the file open.
var ErrInUse = errors.New("in use by another rsscloud")

// newLock returns the lock that a server holds on the data file at path.
func newLock(path string) *flock.Flock { return flock.New(path + ".lock") }

// acquire takes the lock of the data file at path. It tries for a moment, because InUse holds the lock briefly.
func acquire(lock *flock.Flock, path string) error {
	const retries, pause = 10, 20 * time.Millisecond
	for retry := 0; ; retry++ {
		locked, err := lock.TryLock()
		if err != nil || locked {
			return err
		}
		if retry == retries {
			return fmt.Errorf("%s is %w", path, ErrInUse)
		}
		time.Sleep(pause)
	}
}

// InUse reports whether the file is held by an Open, such as a server's.
func (db *DB) InUse() (bool, error) {
	probe := flock.New(db.lock.Path(), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, probe.Unlock())
}
