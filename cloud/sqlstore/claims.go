package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"rsscloud/cloud"
)

// Fan-outs, owed notifications and tasks each have a column named claimed. It holds the claim of the node that is doing
// the work, or 0 while the work is free.

// claimIf returns the value for the column claimed: the transaction's claim, or 0.
func (s *session) claimIf(claimed bool) int64 {
	if claimed {
		return int64(s.claim)
	}
	return 0
}

// earliestDue ends a query for the first due time. With min(due), PostgreSQL would read every row if the table had few
// when it planned the query.
const earliestDue = ` ORDER BY due LIMIT 1`

// claimDue runs claim in a write, but only if the query nextDue shows that some work is due. It returns the due time of
// the first work that is left, or the zero time.
func (s *Store) claimDue(now time.Time, nextDue string, params args, claim func(tx *session) error) (next time.Time, err error) {
	if _, err := s.read.queryRow(nextDue, params, asTime(&next)); err != nil {
		return next, err
	}
	if next.IsZero() || next.After(now) {
		return next, nil
	}
	err = s.writeShared(nil, func(tx *session) error {
		if err := claim(tx); err != nil {
			return err
		}
		next = time.Time{}
		_, err := tx.queryRow(nextDue, params, asTime(&next))
		return err
	})
	return next, err
}

// nextClaimTime returns when to claim again. If work is still due although this node got all that it could, another node
// is claiming that work, and asking again at once would only spin.
func nextClaimTime(nextDue, now time.Time, gotAll bool) time.Time {
	if gotAll && !nextDue.IsZero() && !nextDue.After(now) {
		return now.Add(time.Millisecond)
	}
	return nextDue
}

// maxTaskKind is the greatest kind of task whose claims FreeClaims frees. It leaves room for new kinds.
const maxTaskKind cloud.TaskKind = 16

// anyTaskKind returns a condition that every task meets. The index tasks_due starts with the kind, so listing the kinds
// lets the database find the claimed tasks without reading all the others.
func anyTaskKind() string {
	var kinds []string
	for kind := cloud.TaskKind(1); kind <= maxTaskKind; kind++ {
		kinds = append(kinds, literal(kind))
	}
	return `kind IN (` + strings.Join(kinds, `, `) + `)`
}

// FreeClaims frees the work that is held under a range of claims that no node uses any more.
func (s *Store) FreeClaims(first, last cloud.Claim) error {
	err := s.writeExclusive(func(tx *session) error {
		return tx.execEach(args{int64(first), int64(last)},
			`UPDATE fanouts SET claimed = 0 WHERE claimed BETWEEN ? AND ?`,
			`UPDATE subscriptions SET claimed = 0 WHERE claimed BETWEEN ? AND ? AND due IS NOT NULL`,
			`UPDATE tasks SET claimed = 0 WHERE `+anyTaskKind()+` AND claimed BETWEEN ? AND ?`)
	})
	if err != nil {
		return fmt.Errorf("free old claims: %w", err)
	}
	return nil
}

// Idle reports whether no work is claimed or due. A poll counts only while it is claimed, since polling may be off. The
// track task is always claimed, so it counts only while it is behind the log.
func (s *Store) Idle(_ context.Context, now time.Time, except ...cloud.Protocol) (idle bool, err error) {
	_, err = s.read.queryRow(`SELECT NOT (
		EXISTS (SELECT 1 FROM fanouts) OR
		EXISTS (SELECT 1 FROM subscriptions WHERE claimed > 0 AND due IS NOT NULL) OR
		EXISTS (SELECT 1 FROM subscriptions WHERE claimed = 0 AND due <= ?1`+exceptProtocols(except)+`) OR
		EXISTS (SELECT 1 FROM tracker WHERE queries > 0 AND matched < (SELECT max(id) FROM events)) OR
		EXISTS (SELECT 1 FROM tasks WHERE kind <> ?3 AND (claimed > 0 OR due <= ?1 AND kind <> ?2)))`,
		args{millis(now), int64(cloud.TaskPoll), int64(cloud.TaskTrack)}, &idle)
	return idle, err
}
