package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"rsscloud/cloud"
)

// A Cluster is what a database adds so that several nodes can share it.
type Cluster interface {
	// Term returns the node's present claim, and a context that ends when that lapses. A command's claim is zero.
	Term() (context.Context, cloud.Claim)
	// Statement returns the context for one statement. It ends with the term, or when an answer is overdue.
	Statement() (context.Context, context.CancelFunc)
	// Abandon lets a claim lapse.
	Abandon(cloud.Claim)
	// Nodes is how many are running.
	Nodes() int
	// Lock returns the query that opens a transaction. It waits until the transaction has the keys to itself, or all
	// keys unless beside, and then selects whether the claim is still good.
	Lock(claim cloud.Claim, beside bool, keys []string) (query string, params []any)
	// Post returns the statement that posts a notice.
	Post(cloud.Notice) (query string, params []any)
}

// soleClaim is the claim of a cloud that has its database to itself.
const soleClaim cloud.Claim = 1

// SkipLocked ends a query for work to claim. A dialect with one writer leaves it out.
const SkipLocked = ` FOR UPDATE SKIP LOCKED`

var errClaimLapsed = errors.New("this node's claim has lapsed")

func (d *Dialect) term() (context.Context, cloud.Claim) {
	if d.Cluster == nil {
		return context.Background(), soleClaim
	}
	return d.Cluster.Term()
}

func (d *Dialect) statement() (context.Context, context.CancelFunc) {
	if d.Cluster == nil {
		return context.Background(), func() {}
	}
	return d.Cluster.Statement()
}

// claimIf is what the column claimed is to hold.
func (s *session) claimIf(claimed bool) int64 {
	if claimed {
		return int64(s.claim)
	}
	return 0
}

// lock takes all the keys of a transaction's writes at its start, so that two never wait for each other's.
func lock(tx *session, writes []*write) error {
	var keys []string
	beside := true
	for _, w := range writes {
		keys, beside = append(keys, w.keys...), beside && w.beside
	}
	var held bool
	query, params := tx.dialect.Cluster.Lock(tx.claim, beside, keys)
	if _, err := tx.row(query, params, &held); err != nil {
		return fmt.Errorf("lock: %w", err)
	} else if !held {
		tx.dialect.Cluster.Abandon(tx.claim)
		return errClaimLapsed
	}
	return nil
}

// post tells the other nodes of a change. It is for write alone: notices are then numbered in the order of their commits.
func (s *session) post(kind cloud.NoticeKind, key string) error {
	if s.dialect.Cluster == nil {
		return nil
	}
	query, params := s.dialect.Cluster.Post(cloud.Notice{Kind: kind, Key: key})
	return s.exec(query, params...)
}

// post is a write that only posts a notice.
func (s *Store) post(kind cloud.NoticeKind, key string) error {
	if s.dialect.Cluster == nil {
		return nil
	}
	return s.write(func(tx *session) error { return tx.post(kind, key) })
}

// FreeClaims frees the work that is held under a range of claims that nobody uses any more.
func (s *Store) FreeClaims(first, last cloud.Claim) error {
	err := s.write(func(tx *session) error {
		return tx.execEach(args{int64(first), int64(last)},
			`UPDATE fanouts SET claimed = 0 WHERE claimed BETWEEN ? AND ?`,
			`UPDATE subscriptions SET claimed = 0 WHERE claimed BETWEEN ? AND ? AND due IS NOT NULL`,
			// FollowRequest every kind that there could be lets the index pass over the tasks that are waiting.
			`UPDATE tasks SET claimed = 0 WHERE kind IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16) AND claimed BETWEEN ? AND ?`)
	})
	if err != nil {
		return fmt.Errorf("free old claims: %w", err)
	}
	return nil
}

// Alone is the ClusterStore of a database that one process has to itself.
type Alone struct{}

func (Alone) Node() string                                    { return "" }
func (Alone) Holds(cloud.Claim) bool                          { return true }
func (Alone) Notices(context.Context) ([]cloud.Notice, error) { return nil, nil }
func (Alone) Listen(context.Context, func(cloud.Hint))        {}
