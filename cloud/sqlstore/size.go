package sqlstore

import (
	"context"
	"errors"
	"fmt"
)

// Over reports whether the data takes more than limit bytes.
func (s *Store) Over(limit int64) (bool, error) {
	size, err := s.bytesInUse()
	return size > limit, err
}

func (s *Store) bytesInUse() (size int64, err error) {
	_, err = s.read.queryRow(s.dialect.Size, nil, &size)
	return size, err
}

// makeRoom deletes data until the store is within maxBytes, and reports whether it is still over. Bodies go first, since
// they can be fetched again, and then the records of attempts and the history. Nothing that is owed is deleted.
func (s *Store) makeRoom(ctx context.Context, maxBytes int64) (full bool, err error) {
	dropBodies := func(first, last int64) error {
		return s.dropPieces(ctx, `SELECT id FROM contents WHERE id BETWEEN ? AND ? AND `+isBody, first, last)
	}
	expendable := []struct {
		table string
		rows  int // between two measurements of the size
		drop  func(first, last int64) error
	}{
		{"contents", 8 * piecesPerWrite, dropBodies},
		{"attempts", rowsPerWrite, func(first, last int64) error { return s.trimLog(ctx, "attempts", first, last, never) }},
		{"history", rowsPerWrite, func(first, last int64) error { return s.trimLog(ctx, "history", first, last, never) }},
	}
	for _, data := range expendable {
		err := s.eachRange(ctx, data.table, data.rows, func(first, last int64) error {
			full, err := s.Over(maxBytes)
			if err != nil {
				return err
			}
			if !full {
				return errStopWalk
			}
			return data.drop(first, last)
		})
		if errors.Is(err, errStopWalk) {
			return false, nil
		}
		if err != nil {
			return false, fmt.Errorf("make room: %w", err)
		}
	}
	return s.Over(maxBytes)
}
