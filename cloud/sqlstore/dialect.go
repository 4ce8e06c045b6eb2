package sqlstore

import (
	"context"

	"rsscloud/cloud"
)

// A Dialect holds what differs between databases.
type Dialect struct {
	// Begin is the statement that starts a transaction that will write.
	Begin string
	// Size is the query for the number of bytes in use.
	Size string
	// Rewrite turns a statement into the database's own syntax, before it is prepared. It is given the parameters of
	// the call that needs the statement, for their types. The Binder is nil if parameters need no conversion.
	Rewrite func(query string, params []any) (string, Binder, error)
	// DecodeText, if set, is applied to each string that is read. It undoes what a Binder did to the string.
	DecodeText func(string) string
	// Cluster is nil if one process has the database to itself.
	Cluster Cluster
}

// A Binder converts the parameters of one call of a statement into the values that the driver is given.
type Binder func(params []any) ([]any, error)

// SkipLocked ends a query for work to claim, so that it passes over the rows that another node is claiming. A dialect
// with only one writer removes it.
const SkipLocked = ` FOR UPDATE SKIP LOCKED`

// A Cluster is what a database provides so that several nodes can share it.
type Cluster interface {
	// Term returns the node's present claim, and a context that ends when the claim lapses. The claim is zero in a
	// command, which is not a node.
	Term() (context.Context, cloud.Claim)
	// Statement returns the context for one statement. It ends when the claim lapses, or when the answer is overdue.
	Statement() (context.Context, context.CancelFunc)
	// Abandon lets a claim lapse.
	Abandon(cloud.Claim)
	// Nodes returns the number of nodes that are running.
	Nodes() int
	// Lock returns the first query of a transaction. The query waits until the transaction has the keys to itself, or
	// the whole database if shared is false. It then selects whether the claim is still valid.
	Lock(claim cloud.Claim, shared bool, keys []string) (query string, params []any)
	// Post returns the statement that posts a notice to the other nodes.
	Post(cloud.Notice) (query string, params []any)
}

// singleNodeClaim is the claim of a process that has the database to itself. It never lapses.
const singleNodeClaim cloud.Claim = 1

// currentClaim returns the claim that this process works under, and a context that ends when the claim lapses.
func (d *Dialect) currentClaim() (context.Context, cloud.Claim) {
	if d.Cluster == nil {
		return context.Background(), singleNodeClaim
	}
	return d.Cluster.Term()
}

func (d *Dialect) statementContext() (context.Context, context.CancelFunc) {
	if d.Cluster == nil {
		return context.Background(), func() {}
	}
	return d.Cluster.Statement()
}

// nodes returns the number of nodes that are running.
func (d *Dialect) nodes() int {
	if d.Cluster == nil {
		return 1
	}
	return d.Cluster.Nodes()
}

// SingleNode provides a store's cluster methods for a database that one process has to itself.
type SingleNode struct{}

func (SingleNode) Node() string                                    { return "" }
func (SingleNode) Holds(cloud.Claim) bool                          { return true }
func (SingleNode) Notices(context.Context) ([]cloud.Notice, error) { return nil, nil }
func (SingleNode) Listen(context.Context, func(cloud.Hint))        {}
