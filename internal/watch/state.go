package watch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// A state is a folder with a small file for each cloud and each feed, so that a change costs the same however many
// feeds are watched.
type state struct {
	dir  string
	lock *flock.Flock
}

// A place is how far a cloud's log has been read.
type place struct {
	Cursor string `json:"cursor"`
	List   string `json:"list"`
}

// A knock is the port that callbacks last came to.
type knock struct {
	Port int `json:"port"`
}

type stored interface{ place | memory | knock }

func openState(dir string) (*state, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil { // feeds' URLs can be secrets
		return nil, fmt.Errorf("--state: %w", err)
	}
	s := &state{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("--state: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another watch is using %s; give this one its own --state", dir)
	}
	return s, nil
}

func (s *state) close() { s.lock.Close() }

func (s *state) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(s.dir, fmt.Sprintf("%x.json", sum[:12]))
}

// load returns the zero value for a key that was never saved.
func load[T stored](s *state, key string) (value T, err error) {
	text, err := os.ReadFile(s.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		return value, fatal{fmt.Errorf("%s can't be read (delete it to go on from now): %w", s.path(key), err)}
	}
	return value, nil
}

// save replaces a value, whole or not at all. A rename that a power cut undoes only repeats a change.
func save[T stored](s *state, key string, value T) error {
	path := s.path(key)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fatal{fmt.Errorf("--state: %w", err)}
	}
	return nil
}
