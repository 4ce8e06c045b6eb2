package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"
)

const (
	// MaxList is the most feeds in one list.
	MaxList = 200_000
	// maxListBytes bounds a list's URLs and their spellings, which are all in memory while it is loaded or sent.
	maxListBytes = 32 << 20
	// ListLife is how long a list lasts from its last use.
	ListLife = 30 * 24 * time.Hour
	// What one network may keep: lists, and feeds in them all.
	maxLists      = 1000
	maxListsFeeds = 5 * MaxList
)

var (
	errNoList      = Errorf(NotFound, "there is no such list; a list lasts 30 days from its last use")
	errListDeleted = Errorf(Invalid, "the list has been deleted")
)

// A ListEdit is what became of making or editing a list.
type ListEdit struct {
	ID      string
	Feeds   int // now in the list
	Refused []Refusal
}

// CreateList makes a list with an unguessable id, and names its feeds. If one URL is Invalid, or all are refused,
// no list is made.
func (c *Cloud) CreateList(ctx context.Context, from Caller, urls []string) (ListEdit, error) {
	feeds, err := c.admitAll(urls)
	if err != nil {
		return ListEdit{}, err
	}
	if err := roomInList(0, feeds); err != nil {
		return ListEdit{}, err
	}
	network := from.Network().String()
	if err := c.roomInLists(ctx, from, ListInfo{Network: network}, 1, len(feeds)); err != nil {
		return ListEdit{}, err
	}
	if err := c.store.LookUp(ctx, feeds); err != nil {
		return ListEdit{}, c.storeFailed(err)
	}
	if err := c.name(ctx, from, feeds, false); err != nil {
		return ListEdit{}, err
	}
	standing := accepted(feeds)
	if len(standing) == 0 && len(feeds) > 0 {
		return ListEdit{}, firstRefusal(feeds)
	}
	edit := ListEdit{ID: rand.Text(), Feeds: len(standing), Refused: refusals(feeds)}
	if err = c.store.AddList(ctx, edit.ID, network, c.Now()); err == nil {
		err = c.store.EditList(ctx, edit.ID, standing, nil)
	}
	if err != nil {
		return ListEdit{}, c.storeFailed(err)
	}
	return edit, nil
}

func accepted(feeds []FollowedFeed) []FollowedFeed {
	return slices.DeleteFunc(slices.Clone(feeds), func(f FollowedFeed) bool { return f.refusal != nil })
}

func roomInList(bytes int, added []FollowedFeed) error {
	for _, f := range accepted(added) {
		bytes += len(f.URL) + len(f.Spelled)
	}
	if bytes > maxListBytes {
		return Errorf(Invalid, "a list's URLs may come to %d MiB, and these would be more", maxListBytes>>20)
	}
	return nil
}

func (c *Cloud) roomInLists(ctx context.Context, from Caller, list ListInfo, moreLists, moreFeeds int) error {
	switch {
	case moreLists == 0 && moreFeeds <= 0:
		return nil
	case list.Feeds+moreFeeds > MaxList:
		return Errorf(Invalid, "a list may hold %d feeds, and this would hold %d", MaxList, list.Feeds+moreFeeds)
	case c.full.Load():
		return c.errFull()
	case from.Unlimited:
		return nil
	}
	lists, feeds, err := c.store.ListsSize(ctx, list.Network)
	if err != nil {
		return c.storeFailed(err)
	}
	if lists+moreLists > maxLists || feeds+moreFeeds > maxListsFeeds {
		return Errorf(Limited, "an address may keep %d lists with %d feeds in all, unless the cloud's --unlimited includes it; "+
			"edit or delete a list in place of making another", maxLists, maxListsFeeds)
	}
	return nil
}

// withList calls use with a list that exists, and that nobody else is loading or editing.
func (c *Cloud) withList(ctx context.Context, from Caller, id string, use func(*selection, ListInfo) error) error {
	t := c.tail
	t.mu.Lock()
	s := t.lists[id]
	if s == nil {
		s = &selection{payer: from}
		t.lists[id] = s
	}
	s.users++
	t.mu.Unlock()
	s.busy.Lock()
	defer func() {
		s.busy.Unlock()
		t.mu.Lock()
		defer t.mu.Unlock()
		if s.release(); s.users == 0 && len(s.feeds) == 0 {
			delete(t.lists, id)
		}
	}()
	info, found, err := c.store.UseList(ctx, id, c.Now())
	switch {
	case err != nil:
		return c.storeFailed(err)
	case !found:
		return errNoList
	}
	return use(s, info)
}

// List returns a list's feeds, as they were spelled.
func (c *Cloud) List(ctx context.Context, from Caller, id string) (urls []string, err error) {
	err = c.withList(ctx, from, id, func(*selection, ListInfo) error {
		feeds, err := c.store.ListFeeds(ctx, id)
		if err != nil {
			return c.storeFailed(err)
		}
		for _, f := range feeds {
			urls = append(urls, cmp.Or(f.Spelled, f.URL))
		}
		return nil
	})
	return urls, err
}

// EditList drops feeds from a list and adds others, for its open streams too. If a URL is Invalid, nothing changes.
func (c *Cloud) EditList(ctx context.Context, from Caller, id string, add, drop []string) (edit ListEdit, err error) {
	added, dropped, err := c.admitEdit(ctx, add, drop)
	if err != nil {
		return edit, err
	}
	err = c.withList(ctx, from, id, func(s *selection, info ListInfo) error {
		if err := c.roomInLists(ctx, from, info, 0, len(added)); err != nil {
			return err
		}
		if len(added) > 0 {
			bytes, err := c.store.ListBytes(ctx, id)
			if err = cmp.Or(c.orStoreFailed(err), roomInList(bytes, added)); err != nil {
				return err
			}
		}
		if err := c.store.LookUp(ctx, added); err != nil {
			return c.storeFailed(err)
		}
		if err := c.editLoaded(ctx, from, s, added, dropped); err != nil {
			return err
		}
		err := c.store.EditList(ctx, id, accepted(added), dropped)
		if err == nil {
			info, _, err = c.store.UseList(ctx, id, c.Now())
		}
		if err != nil {
			return c.storeFailed(err)
		}
		edit = ListEdit{ID: id, Feeds: info.Feeds, Refused: refusals(added)}
		return nil
	})
	return edit, err
}

// editLoaded names the added feeds, and edits the copy of the list in memory if there is one.
func (c *Cloud) editLoaded(ctx context.Context, from Caller, s *selection, added, dropped []FollowedFeed) error {
	t := c.tail
	t.mu.Lock()
	loaded, entries := !s.renewed.IsZero(), !s.entriesRenewed.IsZero()
	t.mu.Unlock()
	if !loaded {
		return c.name(ctx, from, added, false)
	}
	return c.choose(ctx, from, s, added, dropped, entries)
}

// DeleteList deletes a list, and ends the streams that follow it.
func (c *Cloud) DeleteList(ctx context.Context, from Caller, id string) error {
	return c.withList(ctx, from, id, func(s *selection, _ ListInfo) error {
		if err := c.store.DeleteList(ctx, id); err != nil {
			return c.storeFailed(err)
		}
		c.tail.endList(s, errListDeleted)
		return nil
	})
}

// endList ends the streams that follow a list.
func (t *tail) endList(s *selection, why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clear(s)
	for _, f := range s.followers {
		f.terminated = why
		f.rouse(t.head)
	}
}

// rereadList brings the copy in memory, if there is one, of a list that another node has edited up to date. That node
// has named the feeds.
func (c *Cloud) rereadList(ctx context.Context, id string) error {
	t := c.tail
	t.mu.Lock()
	s := t.lists[id]
	t.mu.Unlock()
	if s == nil {
		return nil
	}
	err := c.withList(ctx, s.payer, id, func(s *selection, _ ListInfo) error {
		feeds, err := c.store.ListFeeds(ctx, id)
		if err != nil {
			return c.storeFailed(err)
		}
		t.mu.Lock()
		loaded, entries, gone := !s.renewed.IsZero(), !s.entriesRenewed.IsZero(), maps.Clone(s.feeds)
		t.mu.Unlock()
		added := slices.DeleteFunc(feeds, func(f FollowedFeed) bool {
			defer delete(gone, f.ID)
			return gone[f.ID] != nil || !c.serves(f.URL)
		})
		var dropped []FollowedFeed
		for id := range gone {
			dropped = append(dropped, FollowedFeed{ID: id})
		}
		if !loaded {
			return nil
		}
		return c.choose(ctx, s.payer, s, added, dropped, entries)
	})
	switch {
	case errors.Is(err, errNoList):
		t.endList(s, errListDeleted)
	case err != nil && AsError(err).Err == nil: // a limit, and no fault of the store
		t.endList(s, err)
	default:
		return err
	}
	return nil
}

func (f *Follower) followList(ctx context.Context, id string) error {
	c, t := f.cloud, f.cloud.tail
	err := c.withList(ctx, f.caller, id, func(s *selection, _ ListInfo) error {
		t.mu.Lock()
		f.list, f.listPlace, s.followers = s, len(s.followers), append(s.followers, f)
		s.users++
		current := !c.stale(s.renewed) && (!f.entries || !c.stale(s.entriesRenewed))
		t.mu.Unlock()
		if current {
			return nil
		}
		return c.loadList(ctx, f.caller, id, s, f.entries)
	})
	if err != nil && AsError(err).Code == NotFound {
		return Errorf(Invalid, "list is unknown: %v", err)
	}
	return err
}

// loadList names a list's feeds, and holds them in memory. Those that the cloud no longer serves are left out.
func (c *Cloud) loadList(ctx context.Context, from Caller, id string, s *selection, entries bool) error {
	now := c.Now()
	feeds, err := c.store.ListFeeds(ctx, id)
	if err != nil {
		return c.storeFailed(err)
	}
	feeds = slices.DeleteFunc(feeds, func(f FollowedFeed) bool { return !c.serves(f.URL) })
	if err = c.choose(ctx, from, s, feeds, nil, entries); err == nil {
		err = firstRefusal(feeds)
	}
	c.tail.mu.Lock()
	defer c.tail.mu.Unlock()
	switch {
	case err != nil && len(s.followers) == 1:
		c.tail.clear(s) // or the next follower would take a part for the whole
	case err == nil && entries:
		s.renewed, s.entriesRenewed = now, now
	case err == nil:
		s.renewed = now
	}
	return err
}
