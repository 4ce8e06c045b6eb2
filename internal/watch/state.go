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

	"rsscloud/transports/client"
)

// A stateDir is a folder with a small file for each cloud and each feed, so that saving a change costs the same
// however many feeds are watched.
type stateDir struct {
	dir  string
	lock *flock.Flock
}

// A logPosition is how far a cloud's log has been read, and for which list of feeds.
type logPosition struct {
	Cursor string `json:"cursor"`
	List   string `json:"list"`
}

// A feedRecord is what is kept on disk about a feed.
type feedRecord struct {
	URL      string           `json:"url"` // the feed's own, even if the user gave a page that links to it
	Topic    string           `json:"topic,omitempty"`
	Services []client.Service `json:"services,omitempty"`
	// One of these two tells which changes have been reported. Log is the base URL of the cloud whose cursor covers
	// the feed. Digest is that of the feed as it was last fetched.
	Log    string `json:"log,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// A portRecord holds the port that the callback server last listened on.
type portRecord struct {
	Port int `json:"port"`
}

type record interface {
	logPosition | feedRecord | portRecord
}

// A file is named by the hash of its key, so a change to one of these would lose what users have saved.
const (
	positionKeyPrefix = "cloud "
	feedKeyPrefix     = "feed "
	callbackPortKey   = "door"
)

func openStateDir(dir string) (*stateDir, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil { // The folder is private because a feed's URL can be a secret.
		return nil, fmt.Errorf("--state: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("--state: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another watch is using %s; give this one its own --state", dir)
	}
	return &stateDir{dir: dir, lock: lock}, nil
}

func (s *stateDir) close() { s.lock.Close() }

func (s *stateDir) loadPosition(base string) (logPosition, error) {
	return load[logPosition](s.path(positionKeyPrefix + base))
}

func (s *stateDir) savePosition(base string, position logPosition) error {
	return save(s.path(positionKeyPrefix+base), position)
}

func (s *stateDir) loadFeed(givenURL string) (feedRecord, error) {
	return load[feedRecord](s.path(feedKeyPrefix + givenURL))
}

func (s *stateDir) saveFeed(f *feed) error {
	return save(s.path(feedKeyPrefix+f.givenURL), f.feedRecord)
}

func (s *stateDir) loadCallbackPort() (int, error) {
	saved, err := load[portRecord](s.path(callbackPortKey))
	return saved.Port, err
}

func (s *stateDir) saveCallbackPort(port int) error {
	return save(s.path(callbackPortKey), portRecord{Port: port})
}

func (s *stateDir) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(s.dir, fmt.Sprintf("%x.json", sum[:12]))
}

// load returns the zero value for a record that was never saved.
func load[T record](path string) (T, error) {
	var value T
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err != nil {
		return value, unreadableState(path, err)
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, unreadableState(path, err)
	}
	return value, nil
}

func unreadableState(path string, cause error) error {
	return fatalError{fmt.Errorf("%s can't be read (delete it to go on from now): %w", path, cause)}
}

func save[T record](path string, value T) error {
	if err := replaceFile(path, value); err != nil {
		return fatalError{fmt.Errorf("--state: %w", err)}
	}
	return nil
}

// replaceFile writes a record whole or not at all. It does not sync the folder: if a power cut undoes the rename, a
// change is only reported again.
func replaceFile[T record](path string, value T) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewEncoder(file).Encode(value); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
