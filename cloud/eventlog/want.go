package eventlog

import (
	"context"

	"rsscloud/cloud"
)

// Want makes a feed wanted for the time of retention, as a stream that names it does, but follows nothing.
func (l *Log) Want(ctx context.Context, from cloud.Caller, url string) error {
	feeds, err := l.wants.admit([]string{url})
	if err != nil {
		return err
	}
	if err := l.wants.lookUp(ctx, feeds); err != nil {
		return err
	}
	if err := l.wants.want(ctx, from, feeds, false); err != nil {
		return err
	}
	return feeds[0].Refusal
}
