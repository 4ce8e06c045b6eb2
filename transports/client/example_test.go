package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"rsscloud/internal/stage"
	"rsscloud/transports/client"
)

// A world is a real cloud, and a blog whose feed names it as its cloud and its hub.
type world struct {
	cloud   *stage.Cloud
	blog    *stage.Blog
	site    *httptest.Server
	feedURL string
}

func newWorld() world {
	cloud, err := stage.StartCloud(context.Background())
	must(err)
	blog := stage.NewBlog([]string{
		client.CloudTag(cloud.Service(client.REST)),
		client.LinkTag("hub", cloud.Service(client.WebSub).URL),
	}, 10)
	blog.Post("First", "")
	site := httptest.NewServer(blog)
	return world{cloud: cloud, blog: blog, site: site, feedURL: site.URL + "/rss.xml"}
}

func (w world) close() {
	must(w.cloud.Close())
	w.site.Close()
}

// publish waits until the cloud has read the feed as it is now, and then adds a post and pings.
func (w world) publish(title string) {
	must(w.cloud.Drain(context.Background()))
	w.blog.Post(title, "")
	_, err := new(client.Client).Ping(context.Background(), w.cloud.Service(client.REST), w.feedURL)
	must(err)
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func ExampleClient_Ping() {
	ctx := context.Background()
	w := newWorld()
	defer w.close()

	var c client.Client
	feed, err := c.Discover(ctx, w.feedURL)
	must(err)
	for _, service := range feed.Services() {
		answer, err := c.Ping(ctx, service, feed.NameAt(service))
		must(err)
		fmt.Println(service.Protocol, "-", answer)
	}
	// Output:
	// http-post - Thanks for the ping.
	// websub - 204 No Content
}

func ExampleClient_PingWeblog() {
	w := newWorld()
	defer w.close()

	service := client.Service{URL: w.cloud.URL + "/RPC2", Protocol: client.XMLRPC}
	weblog := client.Weblog{Name: "Example blog", Site: w.feedURL, Feed: w.feedURL}
	fmt.Println(new(client.Client).PingWeblog(context.Background(), service, weblog))
	// Output: Thanks for the ping. <nil>
}

func ExampleSubscriber() {
	ctx := context.Background()
	w := newWorld()
	defer w.close()

	notifications := make(chan client.Notification, 1)
	subscriber := &client.Subscriber{Notify: func(_ context.Context, n client.Notification) error {
		notifications <- n
		return nil
	}}
	defer subscriber.Close()
	callbacks := httptest.NewServer(subscriber)
	defer callbacks.Close()
	subscriber.URL = callbacks.URL

	feed, err := subscriber.Client.Discover(ctx, w.feedURL)
	must(err)
	hub := client.Service{URL: feed.Hubs[0], Protocol: client.WebSub}
	sub, err := subscriber.Subscribe(ctx, client.Subscription{Service: hub, Feed: feed.NameAt(hub)})
	must(err)

	w.publish("Second")
	n := <-notifications
	fmt.Println(n.ContentType, "with posts", stage.Posts(n.Body))
	fmt.Println(subscriber.Unsubscribe(ctx, sub))
	// Output:
	// application/rss+xml; charset=utf-8 with posts [2 1]
	// <nil>
}

// A program that stores its own subscriptions gives a Receiver a way to find them, and renews by subscribing again.
func ExampleReceiver() {
	w := newWorld()
	defer w.close()

	stored := map[string]client.Subscription{}
	notifications := make(chan client.Notification, 1)
	callbacks := httptest.NewUnstartedServer(&client.Receiver{
		Find: func(r *http.Request) (client.Subscription, client.Mode, error) {
			if sub, ok := stored[r.URL.Path]; ok {
				return sub, client.Subscribe, nil
			}
			return client.Subscription{}, "", nil
		},
		Notify: func(_ context.Context, n client.Notification) error {
			notifications <- n
			return nil
		},
	})
	defer callbacks.Close()
	sub := client.Subscription{
		Service:  client.Service{URL: w.cloud.URL + "/pleaseNotify", Protocol: client.REST},
		Feed:     w.feedURL,
		Callback: "http://" + callbacks.Listener.Addr().String() + "/hard-to-guess",
	}
	stored["/hard-to-guess"] = sub
	callbacks.Start()
	_, err := new(client.Client).Subscribe(context.Background(), sub)
	must(err)

	w.publish("Second")
	n := <-notifications
	changed, err := new(client.Client).Fetch(context.Background(), n.Subscription.Feed, nil)
	must(err)
	fmt.Println("the feed now has posts", stage.Posts(changed.Body))
	// Output: the feed now has posts [2 1]
}

func ExampleRefusal() {
	w := newWorld()
	defer w.close()

	_, err := new(client.Client).Ping(context.Background(), w.cloud.Service(client.WebSub), "")
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		fmt.Println(refusal.Message)
	}
	// Output: 400 Bad Request: hub.url is missing
}
