package web

import (
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
	"rsscloud/transports/internal/inbound"
)

const defaultPopular = 100

type popularFeeds struct {
	Time  time.Time    `json:"time" doc:"When the subscribers were counted."`
	Feeds []rankedFeed `json:"feeds" doc:"The most subscribed first."`
}

func (h *Handler) popularPage() page {
	return page{
		apiPath: "/api/popular",
		get: newAction(h.popular, "The listed feeds with the most subscribers",
			optionalParam("limit", "How many, from 1 to 5000; 100 by default.")),
	}
}

func (h *Handler) popular(r request) (popularFeeds, error) {
	public, err := h.requestedPopular(r.context(), r.form)
	if err != nil {
		return popularFeeds{}, err
	}
	return popularFeeds{Time: public.At.UTC(), Feeds: convertAll(public.Ranked, newRankedFeed)}, nil
}

// requestedPopular is mostSubscribed for as many feeds as the limit parameter asks for.
func (h *Handler) requestedPopular(ctx context.Context, form inbound.Form) (console.PublicStats, error) {
	limit, err := readLimit(form, defaultPopular, console.MaxRanked)
	if err != nil {
		return console.PublicStats{}, err
	}
	return h.mostSubscribed(ctx, limit)
}

// mostSubscribed returns the public stats with up to limit ranked feeds, leaving out those that have no subscribers.
func (h *Handler) mostSubscribed(ctx context.Context, limit int) (console.PublicStats, error) {
	public, err := h.core.PublicStats.Stats(ctx, limit, true)
	if err != nil {
		return console.PublicStats{}, err
	}
	public.Ranked = slices.DeleteFunc(public.Ranked, func(f cloud.FeedSummary) bool { return f.Subscribers == 0 })
	return public, nil
}
