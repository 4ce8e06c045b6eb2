package cloud

import (
	"context"
	"slices"
	"strings"
	"time"
)

const (
	maxBlocks = 1000
	maxNote   = 200
)

// A Block keeps a host or a network from calling the cloud, and from being fetched or called.
type Block struct {
	Target string // as ParseTarget spells it
	Note   string
	By     string // the name of the token
	At     time.Time
}

// Blocklist is what is blocked now.
func (c *Cloud) Blocklist() *Blocklist { return c.cfg.Blocks }

// Blocks returns the blocks, newest first.
func (c *Cloud) Blocks(ctx context.Context) ([]Block, error) {
	blocks, err := c.store.Blocks(ctx)
	return blocks, c.orStoreFailed(err)
}

// Block blocks a target from now on, ends its open streams, and returns its canonical spelling. Its subscriptions
// stay until their leases end, so that a block made by mistake loses nothing.
func (c *Cloud) Block(ctx context.Context, by Operator, target, note string) (string, error) {
	target, err := ParseTarget(target)
	if err != nil {
		return "", Errorf(Invalid, "target %v", err)
	}
	if network, _ := parseNetwork(target); network.Contains(by.Addr) {
		return "", Errorf(Invalid, "%s includes the address that you are calling from; if that is a proxy's, name it with --trusted-proxy", target)
	}
	b := Block{Target: target, Note: clip(strings.TrimSpace(note), maxNote), By: by.Name, At: c.Now()}
	err = c.editBlocks(ctx, target, func(others []Block, _ bool) ([]Block, error) {
		if len(others) >= maxBlocks {
			return nil, Errorf(Invalid, "there are %d blocks, which is the limit; a network or a domain can stand for many", maxBlocks)
		}
		return append(others, b), c.orStoreFailed(c.store.PutBlock(ctx, b))
	})
	if err != nil {
		return "", err
	}
	c.endBlockedStreams()
	c.audit(ctx, by, "block", target)
	return target, nil
}

// Unblock removes the block of a target, and returns its canonical spelling.
func (c *Cloud) Unblock(ctx context.Context, by Operator, target string) (string, error) {
	target, err := ParseTarget(target)
	if err != nil {
		return "", Errorf(Invalid, "target %v", err)
	}
	err = c.editBlocks(ctx, target, func(others []Block, found bool) ([]Block, error) {
		if !found {
			return nil, Errorf(NotFound, "there is no block of %s", target)
		}
		return others, c.orStoreFailed(c.store.DropBlock(ctx, target))
	})
	if err != nil {
		return "", err
	}
	c.audit(ctx, by, "unblock", target)
	return target, nil
}

// editBlocks gives write the blocks of all other targets, and puts what it returns in force.
func (c *Cloud) editBlocks(ctx context.Context, target string, write func(others []Block, found bool) ([]Block, error)) error {
	c.cfg.Blocks.editing.Lock()
	defer c.cfg.Blocks.editing.Unlock()
	blocks, err := c.Blocks(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(blocks, func(b Block) bool { return b.Target == target })
	if blocks, err = write(others, len(others) < len(blocks)); err == nil {
		c.cfg.Blocks.set(blocks)
	}
	return err
}

// rereadBlocks puts in force what another node has blocked.
func (c *Cloud) rereadBlocks(ctx context.Context) error {
	err := c.editBlocks(ctx, "", func(all []Block, _ bool) ([]Block, error) { return all, nil })
	c.endBlockedStreams()
	return err
}

func (c *Cloud) endBlockedStreams() {
	t := c.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.followers {
		if err := c.cfg.Blocks.Admits(f.caller); err != nil {
			f.terminated = err
			f.rouse(t.head)
		}
	}
}
