package inbox

import (
	"context"
	"io"
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

// excerptBytes of a notification's content are kept.
const excerptBytes = 1500

// Protocols are those in which an inbox can subscribe.
var Protocols = [...]cloud.Protocol{cloud.REST, cloud.WebSub}

var errClosed = &cloud.Failure{Cause: cloud.CauseExpired, Status: cloud.StatusGone, Detail: "it was a test inbox, which has closed"}

// WrapSender returns a Sender that stores the notifications for inboxes, and passes all else on to next.
func WrapSender(runner *work.Runner, store Store, next cloud.Sender) cloud.Sender {
	return &sender{next, runner, store}
}

type sender struct {
	cloud.Sender
	runner *work.Runner
	store  Store
}

// Send needs no lock for an inbox, because a subscription is sent one notification at a time.
func (s *sender) Send(ctx context.Context, n cloud.Notification) error {
	id, isInbox := strings.CutPrefix(n.Callback, cloud.InboxCallback)
	if !isInbox {
		return s.Sender.Send(ctx, n)
	}
	box, err := read(ctx, s.runner, s.store, id)
	if cloud.HasCode(err, cloud.NotFound) {
		return errClosed
	}
	if err != nil {
		return err
	}
	older := box.Messages[:min(len(box.Messages), Messages-1)]
	box.Messages = slices.Concat([]cloud.Message{s.messageOf(&n)}, older)
	return s.runner.StoreError(s.store.PutInbox(ctx, box, ""))
}

func (s *sender) messageOf(n *cloud.Notification) cloud.Message {
	start, size := n.Body[:min(len(n.Body), excerptBytes)], len(n.Body)
	if n.Spilled != nil {
		start, _ = io.ReadAll(io.LimitReader(n.Spilled.Reader(), excerptBytes)) // a fault only shortens the excerpt
		size = n.Spilled.Len()
	}
	now := s.runner.Now()
	return cloud.Message{
		At: now, Version: n.Version, Delay: max(0, now.Sub(n.Changed)),
		ContentType: cloud.Clip(n.ContentType, cloud.MaxName), Size: size, Excerpt: strings.ToValidUTF8(string(start), "\uFFFD"),
	}
}
