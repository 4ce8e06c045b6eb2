package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rsscloud/internal/stage"
	"rsscloud/transports/client"
)

// demoTimeout is how long the demo waits for its readers to be told.
const demoTimeout = 10 * time.Second

type demoCmd struct{}

// A demoReader follows the blog in one protocol.
type demoReader struct {
	name     string
	protocol client.Protocol
	host     *stage.Host
	client.Subscriber
	told chan time.Time
}

func (demoCmd) Run(ctx context.Context, c console) (err error) {
	cloud, err := stage.StartCloud(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cloud.Close()) }()
	fmt.Fprintf(c.Out, "1. A cloud starts at %s, with temporary data.\n\n", cloud.URL)

	site, err := stage.Listen("127.0.0.1:0", nil)
	if err != nil {
		return err
	}
	defer site.Close()
	tag := client.CloudTag(cloud.Service(client.REST))
	feedURL := site.URL + "/rss.xml"
	blog := stage.NewBlog([]string{tag}, 10)
	blog.Post("An old post", "")
	site.Serve(blog)
	fmt.Fprintf(c.Out, "2. A blog's feed, %s, names the cloud:\n\n     %s\n\n", feedURL, tag)

	fmt.Fprint(c.Out, "3. Three readers ask to be notified, and the cloud tests each one's callback:\n\n")
	readers := []*demoReader{
		{name: "REST", protocol: client.REST},
		{name: "XML-RPC", protocol: client.XMLRPC},
		{name: "SOAP", protocol: client.SOAP},
	}
	for _, r := range readers {
		r.host, err = stage.Listen("127.0.0.1:0", nil)
		if err != nil {
			return err
		}
		defer r.host.Close()
		defer r.Close()
		if err := r.register(ctx, cloud.Service(r.protocol), feedURL); err != nil {
			return fmt.Errorf("the %s reader could not register: %w", r.name, err)
		}
		fmt.Fprintf(c.Out, "     %-8s registered at %s\n", r.name, cloud.Service(r.protocol).URL)
	}

	post := blog.Post("Hello, world", "")
	pinged := time.Now()
	answer, err := new(client.Client).Ping(ctx, cloud.Service(client.REST), feedURL)
	if err != nil {
		return fmt.Errorf("the ping failed: %w", err)
	}
	fmt.Fprintf(c.Out, "\n4. The blog publishes a post and pings the cloud, which says %q\n\n", answer)
	if err := awaitReaders(ctx, c, readers, feedURL, post, pinged); err != nil {
		return err
	}
	fmt.Fprint(c.Out, "\nAll three were told, and none had to poll. To run your own cloud: rsscloud serve\n")
	return nil
}

// register starts the reader's callback and subscribes it to the feed.
func (r *demoReader) register(ctx context.Context, service client.Service, feedURL string) error {
	r.URL = r.host.URL
	r.told = make(chan time.Time, 1)
	r.Notify = func(context.Context, client.Notification) error {
		select {
		case r.told <- time.Now():
		default:
		}
		return nil
	}
	r.host.Serve(r)
	_, err := r.Subscribe(ctx, client.Subscription{Service: service, Feed: feedURL})
	select {
	case <-r.told: // discard the cloud's test call, which is not a notification
	default:
	}
	return err
}

// awaitReaders prints how long after the ping each reader was told, and fails if any did not get the post.
func awaitReaders(ctx context.Context, c console, readers []*demoReader, feedURL string, post int, pinged time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	missed := 0
	for _, r := range readers {
		at, err := r.await(ctx, feedURL, post)
		if err != nil {
			missed++
			fmt.Fprintf(c.Out, "     %-8s FAILED: %v\n", r.name, err)
			continue
		}
		fmt.Fprintf(c.Out, "     %-8s told %.1f ms after the ping, and read the new post\n", r.name, at.Sub(pinged).Seconds()*1000)
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d readers did not get the post", missed, len(readers))
	}
	return nil
}

// await returns when the reader was told, once it has found the post in the feed.
func (r *demoReader) await(ctx context.Context, feedURL string, post int) (at time.Time, err error) {
	select {
	case at = <-r.told:
	case <-ctx.Done():
		if len(r.told) == 0 { // another reader may have used up the time
			return at, errors.New("it was not told")
		}
		at = <-r.told
	}
	feed, err := r.Client.Fetch(context.WithoutCancel(ctx), feedURL, nil)
	if err != nil {
		return at, err
	}
	if !slices.Contains(stage.Posts(feed.Body), post) {
		return at, errors.New("the feed lacks the post")
	}
	return at, nil
}
