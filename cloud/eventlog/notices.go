package eventlog

import (
	"context"
	"errors"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

// notices brings what this node keeps in memory up to date with the other nodes of a cluster. That is done here because it
// must happen between reading events and passing them to followers.
type notices struct {
	log      *Log
	loop     *work.Loop
	handlers map[cloud.NoticeKind]func(ctx context.Context, key string) error
	pending  map[cloud.Notice]bool // read but not yet applied; under Log.reading
}

func newNotices(l *Log) *notices {
	n := &notices{log: l, pending: map[cloud.Notice]bool{}}
	n.handlers = map[cloud.NoticeKind]func(context.Context, string) error{
		cloud.NoticeList:      l.lists.applyNotice,
		cloud.NoticeListFeeds: l.lists.applyNotice,
		cloud.NoticeFirehose:  func(ctx context.Context, _ string) error { return l.firehose.reread(ctx) },
		cloud.NoticeLog: func(context.Context, string) error { //nolint:unparam // Every handler has this type.
			l.invalidate()
			return nil
		},
	}
	n.loop = l.runner.NewLoop(func(ctx context.Context) (time.Time, error) {
		l.reading.Lock()
		defer l.reading.Unlock()
		return time.Time{}, n.apply(ctx)
	})
	return n
}

// OnNotice has a function called for each notice of a kind that another node posts. It must be called before the runner
// starts. The function is called again later if it fails, and must not call Invalidate or Follow.
func (l *Log) OnNotice(kind cloud.NoticeKind, handle func(ctx context.Context, key string) error) {
	if l.notices != nil {
		l.notices.handlers[kind] = handle
	}
}

// NoticesPosted says that another node has posted a notice.
func (l *Log) NoticesPosted() {
	if l.notices != nil {
		l.notices.loop.Wake()
	}
}

// apply reads and applies the notices that are new. The caller holds Log.reading. n is nil if the cloud is not a cluster.
func (n *notices) apply(ctx context.Context) error {
	if n == nil {
		return nil
	}
	posted, err := n.log.store.Notices(ctx)
	for _, notice := range posted {
		n.pending[notice] = true
	}
	if err != nil {
		return err
	}
	for notice := range n.pending {
		if handle := n.handlers[notice.Kind]; handle != nil {
			if err := handle(ctx, notice.Key); err != nil {
				return err
			}
		}
		delete(n.pending, notice)
	}
	return nil
}

// applyNotice brings the copy in memory of a list up to date, if there is one. The key is the list's id and then, one a
// line, the URLs that another node has added or dropped. Only those are read, so the cost does not grow with the list.
// They are read as they are now, so notices may be applied in any order.
func (ls *Lists) applyNotice(ctx context.Context, key string) error {
	lines := strings.Split(key, "\n")
	id, urls := lines[0], lines[1:]
	ls.tail.mu.Lock()
	list := ls.tail.lists[id]
	ls.tail.mu.Unlock()
	if list == nil {
		return nil
	}
	err := ls.with(ctx, list.owner, id, func(list *selection, _ cloud.ListInfo) error {
		loaded, entries := ls.state(list)
		if !loaded || len(urls) == 0 {
			return nil
		}
		added, dropped, err := ls.readEdit(ctx, id, urls)
		if err != nil {
			return err
		}
		return ls.wants.editSelection(ctx, list.owner, list, added, dropped, entries)
	})
	switch {
	case errors.Is(err, errNoList):
		ls.tail.endList(list, errListDeleted)
	case err != nil && cloud.AsError(err).Err == nil: // it is past a limit, which is not a fault of the store
		ls.tail.endList(list, err)
	default:
		return err
	}
	return nil
}

// readEdit sorts URLs into those that a list holds and those that it does not.
func (ls *Lists) readEdit(ctx context.Context, id string, urls []string) (held, notHeld []cloud.FollowedFeed, err error) {
	held, err = ls.store.ListFeedsAmong(ctx, id, urls)
	if err != nil {
		return nil, nil, ls.runner.StoreError(err)
	}
	isHeld := make(map[string]bool, len(held))
	for _, f := range held {
		isHeld[f.URL] = true
	}
	for _, url := range urls {
		if !isHeld[url] {
			notHeld = append(notHeld, cloud.FollowedFeed{URL: url})
		}
	}
	return ls.served(held), notHeld, ls.wants.lookUp(ctx, notHeld)
}
