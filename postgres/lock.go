package postgres

import (
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
)

const (
	// stripeCount is the number of advisory locks that all keys are hashed to.
	stripeCount = 4096
	// maxStripes is the most of those that a transaction takes. If it needs more, it locks the whole database instead.
	//
	// PostgreSQL's table of locks has room for 64 for each connection that the server allows (max_locks_per_transaction).
	// With this limit, a node's writers together stay within the room that the node's connections bring.
	maxStripes = 64 * (writerConnections + readerConnections + 1) / writerConnections
)

// Lock returns the first query of a transaction, which takes the locks for its keys and checks its claim.
func (n *node) Lock(claim cloud.Claim, shared bool, keys []string) (string, []any) {
	stripes := stripesOf(keys)
	if len(stripes) > maxStripes {
		shared = false
		stripes = nil
	}
	var list []byte
	for _, stripe := range stripes {
		list = strconv.AppendUint(list, stripe, 10)
		list = append(list, ' ')
	}
	return `SELECT lock_for_writing(?, ? = 1, string_to_array(rtrim(?), ' ')::int[])`, []any{int64(claim), shared, string(list)}
}

// stripesOf returns the locks for some keys. They are sorted, so that all transactions take them in the same order. None
// is 0, which is the lock of the whole database.
func stripesOf(keys []string) []uint64 {
	stripes := make([]uint64, len(keys))
	for i, key := range keys {
		stripes[i] = 1 + xxh3.HashString(key)%stripeCount
	}
	slices.Sort(stripes)
	return slices.Compact(stripes)
}
