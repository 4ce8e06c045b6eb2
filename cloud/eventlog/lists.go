package eventlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
)

const (
	// MaxList is the most feeds in one list.
	MaxList = 200_000
	// maxListBytes bounds a list's URLs and their spellings, which are all in memory while it is loaded or sent.
	maxListBytes = 32 << 20
	// ListLife is how long a list lasts from its last use.
	ListLife = 30 * 24 * time.Hour
	// One network may keep so many lists, with so many feeds in them all.
	maxLists      = 1000
	maxListsFeeds = 5 * MaxList
)

var (
	errNoList      = cloud.Errorf(cloud.NotFound, "there is no such list; a list lasts 30 days from its last use")
	errListDeleted = cloud.Errorf(cloud.Invalid, "the list has been deleted")
)

// ListStore keeps lists.
type ListStore interface {
	// AddList makes an empty list, which is counted against a network.
	AddList(ctx context.Context, id, network string, now time.Time) error
	// ListsSize returns how many lists a network has, and how many feeds are in them all.
	ListsSize(ctx context.Context, network string) (lists, feeds int, err error)
	// ListBytes returns the length of all a list's URLs and spellings.
	ListBytes(ctx context.Context, id string) (int, error)
	// UseList notes a use of a list, and describes the list if it exists.
	UseList(ctx context.Context, id string, now time.Time) (info cloud.ListInfo, found bool, err error)
	// ListFeeds returns a list's feeds in the order of their URLs, filled in as by LookUp.
	ListFeeds(ctx context.Context, id string) ([]cloud.FollowedFeed, error)
	// ListFeedsAmong is ListFeeds for those of some URLs that the list holds.
	ListFeedsAmong(ctx context.Context, id string, urls []string) ([]cloud.FollowedFeed, error)
	// EditList drops feeds from a list and then adds others, in several commits if they are many.
	EditList(ctx context.Context, id string, add, drop []cloud.FollowedFeed) error
	DeleteList(ctx context.Context, id string) error
}

// Lists makes and edits lists of feeds.
type Lists struct {
	runner *work.Runner
	store  ListStore
	rules  *admit.Rules
	wants  *wants
	tail   *tail
}

// A ListEdit is what came of making or editing a list.
type ListEdit struct {
	ID      string
	Feeds   int // now in the list
	Refused []Refusal
}

// Create makes a list with an unguessable id, and makes its feeds wanted. If one URL is Invalid, or all are refused, no list
// is made.
func (ls *Lists) Create(ctx context.Context, from cloud.Caller, urls []string) (ListEdit, error) {
	feeds, err := ls.wants.admit(urls)
	if err != nil {
		return ListEdit{}, err
	}
	if err := checkListBytes(0, feeds); err != nil {
		return ListEdit{}, err
	}
	network := from.Network().String()
	if err := ls.checkLimits(ctx, from, cloud.ListInfo{Network: network}, 1, len(feeds)); err != nil {
		return ListEdit{}, err
	}
	if err := ls.wants.lookUp(ctx, feeds); err != nil {
		return ListEdit{}, err
	}
	if err := ls.wants.want(ctx, from, feeds, false); err != nil {
		return ListEdit{}, err
	}
	kept := accepted(feeds)
	if len(kept) == 0 && len(feeds) > 0 {
		return ListEdit{}, firstRefusal(feeds)
	}
	id := rand.Text()
	if err := ls.store.AddList(ctx, id, network, ls.runner.Now()); err != nil {
		return ListEdit{}, ls.runner.StoreError(err)
	}
	if err := ls.store.EditList(ctx, id, kept, nil); err != nil {
		return ListEdit{}, ls.runner.StoreError(err)
	}
	return ListEdit{ID: id, Feeds: len(kept), Refused: refusals(feeds)}, nil
}

func accepted(feeds []cloud.FollowedFeed) []cloud.FollowedFeed {
	return slices.DeleteFunc(slices.Clone(feeds), func(f cloud.FollowedFeed) bool { return f.Refusal != nil })
}

func checkListBytes(bytes int, added []cloud.FollowedFeed) error {
	for _, f := range added {
		if f.Refusal == nil {
			bytes += len(f.URL) + len(f.Spelled)
		}
	}
	if bytes > maxListBytes {
		return cloud.Errorf(cloud.Invalid, "a list's URLs may come to %d MiB, and these would be more", maxListBytes>>20)
	}
	return nil
}

func (ls *Lists) checkLimits(ctx context.Context, from cloud.Caller, list cloud.ListInfo, moreLists, moreFeeds int) error {
	switch {
	case list.Feeds+moreFeeds > MaxList:
		return cloud.Errorf(cloud.Invalid, "a list may hold %d feeds, and this would hold %d", MaxList, list.Feeds+moreFeeds)
	case ls.rules.StoreFull():
		return ls.rules.StoreFullError()
	case from.Unlimited:
		return nil
	}
	lists, feeds, err := ls.store.ListsSize(ctx, list.Network)
	if err != nil {
		return ls.runner.StoreError(err)
	}
	if lists+moreLists > maxLists || feeds+moreFeeds > maxListsFeeds {
		return cloud.Errorf(cloud.Limited, "an address may keep %d lists with %d feeds in all, unless the cloud's --unlimited includes it; "+
			"edit or delete a list in place of making another", maxLists, maxListsFeeds)
	}
	return nil
}

// with calls use with a list that exists, while nobody else is loading or editing it.
func (ls *Lists) with(ctx context.Context, from cloud.Caller, id string, use func(*selection, cloud.ListInfo) error) error {
	t := ls.tail
	t.mu.Lock()
	list := t.lists[id]
	if list == nil {
		list = &selection{owner: from}
		t.lists[id] = list
	}
	list.users++
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		list.release()
		if list.users == 0 && len(list.feeds) == 0 {
			delete(t.lists, id)
		}
	}()

	list.editing.Lock()
	defer list.editing.Unlock()
	info, found, err := ls.store.UseList(ctx, id, ls.runner.Now())
	switch {
	case err != nil:
		return ls.runner.StoreError(err)
	case !found:
		return errNoList
	}
	return use(list, info)
}

// Get returns a list's feeds, as they were spelled.
func (ls *Lists) Get(ctx context.Context, from cloud.Caller, id string) (urls []string, err error) {
	err = ls.with(ctx, from, id, func(*selection, cloud.ListInfo) error {
		feeds, err := ls.store.ListFeeds(ctx, id)
		if err != nil {
			return ls.runner.StoreError(err)
		}
		for _, f := range feeds {
			urls = append(urls, cmp.Or(f.Spelled, f.URL))
		}
		return nil
	})
	return urls, err
}

// Edit drops feeds from a list and adds others, for its open streams too. If a URL is Invalid, nothing changes.
func (ls *Lists) Edit(ctx context.Context, from cloud.Caller, id string, add, drop []string) (edit ListEdit, err error) {
	added, dropped, err := ls.wants.admitEdit(ctx, add, drop)
	if err != nil {
		return edit, err
	}
	err = ls.with(ctx, from, id, func(list *selection, info cloud.ListInfo) error {
		if err := ls.checkAddition(ctx, from, id, info, added); err != nil {
			return err
		}
		if err := ls.wants.lookUp(ctx, added); err != nil {
			return err
		}
		if err := ls.editInMemory(ctx, from, list, added, dropped); err != nil {
			return err
		}
		if err := ls.store.EditList(ctx, id, accepted(added), dropped); err != nil {
			return ls.runner.StoreError(err)
		}
		edited, _, err := ls.store.UseList(ctx, id, ls.runner.Now())
		if err != nil {
			return ls.runner.StoreError(err)
		}
		edit = ListEdit{ID: id, Feeds: edited.Feeds, Refused: refusals(added)}
		return nil
	})
	return edit, err
}

func (ls *Lists) checkAddition(ctx context.Context, from cloud.Caller, id string, info cloud.ListInfo, added []cloud.FollowedFeed) error {
	if len(added) == 0 {
		return nil
	}
	if err := ls.checkLimits(ctx, from, info, 0, len(added)); err != nil {
		return err
	}
	bytes, err := ls.store.ListBytes(ctx, id)
	if err != nil {
		return ls.runner.StoreError(err)
	}
	return checkListBytes(bytes, added)
}

// editInMemory makes the added feeds wanted, and edits the copy of the list in memory if there is one.
func (ls *Lists) editInMemory(ctx context.Context, from cloud.Caller, list *selection, added, dropped []cloud.FollowedFeed) error {
	loaded, entries := ls.state(list)
	if !loaded {
		return ls.wants.want(ctx, from, added, false)
	}
	return ls.wants.editSelection(ctx, from, list, added, dropped, entries)
}

// state reports whether a list's feeds are in memory, and whether their entries are wanted.
func (ls *Lists) state(list *selection) (loaded, entries bool) {
	ls.tail.mu.Lock()
	defer ls.tail.mu.Unlock()
	return !list.renewed.IsZero(), !list.entriesRenewed.IsZero()
}

// Delete deletes a list, and ends the streams that follow it.
func (ls *Lists) Delete(ctx context.Context, from cloud.Caller, id string) error {
	return ls.with(ctx, from, id, func(list *selection, _ cloud.ListInfo) error {
		if err := ls.store.DeleteList(ctx, id); err != nil {
			return ls.runner.StoreError(err)
		}
		ls.tail.endList(list, errListDeleted)
		return nil
	})
}

// follow adds a follower to a list, and loads the list if need be.
func (ls *Lists) follow(ctx context.Context, f *Follower, id string) error {
	err := ls.with(ctx, f.caller, id, func(list *selection, _ cloud.ListInfo) error {
		ls.tail.mu.Lock()
		f.list = list
		f.listIndex = len(list.followers)
		list.followers = append(list.followers, f)
		list.users++
		stale := ls.wants.needsRenewal(list, f.entries)
		ls.tail.mu.Unlock()
		if !stale {
			return nil
		}
		return ls.load(ctx, f.caller, id, list, f.entries)
	})
	if cloud.HasCode(err, cloud.NotFound) {
		return cloud.Errorf(cloud.Invalid, "list is unknown: %v", err)
	}
	return err
}

// load makes a list's feeds wanted, and holds them in memory.
func (ls *Lists) load(ctx context.Context, from cloud.Caller, id string, list *selection, entries bool) error {
	now := ls.runner.Now()
	feeds, err := ls.store.ListFeeds(ctx, id)
	if err != nil {
		return ls.runner.StoreError(err)
	}
	feeds = ls.served(feeds)
	err = ls.wants.editSelection(ctx, from, list, feeds, nil, entries)
	if err == nil {
		err = firstRefusal(feeds)
	}
	ls.tail.mu.Lock()
	defer ls.tail.mu.Unlock()
	switch {
	case err == nil:
		list.markRenewed(now, entries)
	case len(list.followers) == 1:
		ls.tail.clear(list) // otherwise the next follower would take a part of the list for all of it
	}
	return err
}

// served leaves out the feeds that the cloud no longer serves.
func (ls *Lists) served(feeds []cloud.FollowedFeed) []cloud.FollowedFeed {
	return slices.DeleteFunc(feeds, func(f cloud.FollowedFeed) bool { return !ls.rules.Serves(f.URL) })
}

func (ls *Lists) markUsed(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if _, _, err := ls.store.UseList(ctx, id, ls.runner.Now()); err != nil {
			return err
		}
	}
	return nil
}
