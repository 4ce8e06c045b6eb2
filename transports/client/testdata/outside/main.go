// This program uses the client from another module. It subscribes to the feed whose URL is its argument, at each of
// the feed's clouds and hubs, pings there, and unsubscribes.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"rsscloud/discovery/feed"
	"rsscloud/track"
	"rsscloud/transports/client"
)

func main() {
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, feedURL string) error {
	subscriber := &client.Subscriber{
		Notify: func(_ context.Context, n client.Notification) error {
			log.Println(n.Subscription.Feed, "changed")
			return nil
		},
	}
	defer subscriber.Close()
	callbacks := httptest.NewServer(subscriber) // A real reader serves these at a public address.
	defer callbacks.Close()
	subscriber.URL = callbacks.URL

	found, err := subscriber.Client.Discover(ctx, feedURL)
	if err != nil {
		return err
	}
	if found.Kind == feed.None {
		return errors.New("the URL is not a feed")
	}
	for _, service := range found.Services() {
		sub, err := subscriber.Subscribe(ctx, client.Subscription{Service: service, Feed: found.NameAt(service)})
		if err != nil {
			return err
		}
		answer, err := subscriber.Client.Ping(ctx, service, sub.Feed)
		if err != nil {
			return err
		}
		fmt.Println(service.Protocol, "-", answer)
		if err := subscriber.Unsubscribe(ctx, sub); err != nil {
			return err
		}
	}

	topic, err := client.TrackURL("https://cloud.example", track.Parameters{Terms: "tide"})
	if err != nil {
		return err
	}
	fmt.Println(topic)
	return nil
}
