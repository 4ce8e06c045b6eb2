package sqlstore

import (
	"encoding/json"
	"strconv"
	"time"

	"rsscloud/discovery/feed"
)

// never is a stored time that never comes. It is the due time of a notification that is owed to an expired subscription.
const never int64 = 1 << 62

// millis returns a time as it is stored. The zero time is stored as 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// A timeColumn scans a stored time. NULL, 0 and never all become the zero time.
type timeColumn time.Time

// asTime returns the column that scans a stored time into *t.
func asTime(t *time.Time) *timeColumn { return (*timeColumn)(t) }

func (c *timeColumn) Scan(value any) error {
	stored, _ := value.(int64)
	if stored == 0 || stored == never {
		*c = timeColumn{}
	} else {
		*c = timeColumn(time.UnixMilli(stored))
	}
	return nil
}

// A jsonColumn scans stored JSON into a value.
type jsonColumn[T any] struct{ into *T }

func (c jsonColumn[T]) Scan(value any) error {
	data, _ := value.([]byte)
	return json.Unmarshal(data, c.into)
}

// blobOrNull returns a string as a blob. An empty string becomes NULL, which is cheaper to read than an empty blob.
func blobOrNull(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}

func feedKind(stored int64) feed.Kind { return feed.Kind(stored) } //nolint:gosec // It was written from a Kind.

// literal returns a named constant as SQL. Unlike a parameter, a literal lets the database use a partial index.
func literal[T ~int8 | ~uint8](constant T) string { return strconv.Itoa(int(constant)) }
