package admin

import (
	"context"
	"slices"
	"strings"
	"sync"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

const (
	maxBlocks = 1000
	maxNote   = 200
)

// BlockStore keeps blocks.
type BlockStore interface {
	// Blocks returns all blocks, newest first.
	Blocks(ctx context.Context) ([]cloud.Block, error)
	// PutBlock adds a block, or replaces the one with its target.
	PutBlock(ctx context.Context, b cloud.Block) error
	DropBlock(ctx context.Context, target string) error
}

// ReadBlocklist returns the blocks in a store. The engine, its Fetcher and its Senders must all share the one list.
func ReadBlocklist(ctx context.Context, store BlockStore) (*cloud.Blocklist, error) {
	blocks, err := store.Blocks(ctx)
	list := new(cloud.Blocklist)
	list.Set(blocks)
	return list, err
}

// Streams ends the open streams of callers who have been blocked.
type Streams interface {
	EndFollowers(refuse func(cloud.Caller) error)
}

// Blocks changes what is blocked.
type Blocks struct {
	runner  *work.Runner
	store   BlockStore
	list    *cloud.Blocklist
	streams Streams
	editing sync.Mutex // is held from a read of the store until the list shows the result
}

// NewBlocks returns Blocks that keep a list up to date.
func NewBlocks(runner *work.Runner, store BlockStore, list *cloud.Blocklist, streams Streams) *Blocks {
	return &Blocks{runner: runner, store: store, list: list, streams: streams}
}

// Current returns what is blocked now.
func (bs *Blocks) Current() *cloud.Blocklist { return bs.list }

// List returns the blocks, newest first.
func (bs *Blocks) List(ctx context.Context) ([]cloud.Block, error) {
	blocks, err := bs.store.Blocks(ctx)
	return blocks, bs.runner.StoreError(err)
}

// Block blocks a target from now on, ends its open streams, and returns its canonical spelling. Its subscriptions stay until
// their leases end, so that a block which was made by mistake loses nothing.
func (bs *Blocks) Block(ctx context.Context, by cloud.Operator, target, note string) (string, error) {
	target, err := cloud.ParseTarget(target)
	if err != nil {
		return "", cloud.Errorf(cloud.Invalid, "target %v", err)
	}
	if network, _ := cloud.ParseNetwork(target); network.Contains(by.Addr) {
		return "", cloud.Errorf(cloud.Invalid, "%s includes the address that you are calling from; if that is a proxy's, name it with --trusted-proxy", target)
	}
	block := cloud.Block{Target: target, Note: cloud.Clip(strings.TrimSpace(note), maxNote), By: by.Name, At: bs.runner.Now()}
	err = bs.edit(ctx, func(all []cloud.Block) ([]cloud.Block, error) {
		others := without(all, target)
		if len(others) >= maxBlocks {
			return nil, cloud.Errorf(cloud.Invalid, "there are %d blocks, which is the limit; a network or a domain can stand for many", maxBlocks)
		}
		return append(others, block), bs.runner.StoreError(bs.store.PutBlock(ctx, block))
	})
	if err != nil {
		return "", err
	}
	by.Audit(ctx, bs.runner.Log, "block", target)
	return target, nil
}

// Unblock removes the block of a target, and returns its canonical spelling.
func (bs *Blocks) Unblock(ctx context.Context, by cloud.Operator, target string) (string, error) {
	target, err := cloud.ParseTarget(target)
	if err != nil {
		return "", cloud.Errorf(cloud.Invalid, "target %v", err)
	}
	err = bs.edit(ctx, func(all []cloud.Block) ([]cloud.Block, error) {
		others := without(all, target)
		if len(others) == len(all) {
			return nil, cloud.Errorf(cloud.NotFound, "there is no block of %s", target)
		}
		return others, bs.runner.StoreError(bs.store.DropBlock(ctx, target))
	})
	if err != nil {
		return "", err
	}
	by.Audit(ctx, bs.runner.Log, "unblock", target)
	return target, nil
}

// Reread applies what another node has blocked or unblocked.
func (bs *Blocks) Reread(ctx context.Context) error {
	return bs.edit(ctx, func(all []cloud.Block) ([]cloud.Block, error) { return all, nil })
}

// edit gives change the stored blocks, and applies those that it returns.
func (bs *Blocks) edit(ctx context.Context, change func(all []cloud.Block) ([]cloud.Block, error)) error {
	bs.editing.Lock()
	defer bs.editing.Unlock()
	blocks, err := bs.List(ctx)
	if err != nil {
		return err
	}
	blocks, err = change(blocks)
	if err != nil {
		return err
	}
	bs.list.Set(blocks)
	bs.streams.EndFollowers(bs.list.Admits)
	return nil
}

func without(blocks []cloud.Block, target string) []cloud.Block {
	return slices.DeleteFunc(blocks, func(b cloud.Block) bool { return b.Target == target })
}
