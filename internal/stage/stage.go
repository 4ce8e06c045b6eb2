// Package stage runs local servers for the demo, the comparison and the examples: a cloud with
// temporary data, a blog, and hosts for readers.
package stage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"rsscloud/internal/server"
	"rsscloud/transports/client"
	"rsscloud/transports/outbound"
)

// A Cloud is a real cloud on a loopback port, which allows feeds and readers on loopback.
type Cloud struct {
	*server.Server
	dir string
}

// StartCloud returns a Cloud with no data, which must be closed.
func StartCloud(ctx context.Context) (*Cloud, error) {
	dir, err := os.MkdirTemp("", "rsscloud-")
	if err != nil {
		return nil, err
	}
	srv, err := server.Start(ctx, server.Config{
		Listen:    "127.0.0.1:0",
		Data:      filepath.Join(dir, "rsscloud.db"),
		Unlimited: server.Loopback(),
		Outbound:  outbound.Config{Allow: server.Loopback()},
	})
	if err != nil {
		removeErr := os.RemoveAll(dir)
		return nil, errors.Join(err, removeErr)
	}
	return &Cloud{Server: srv, dir: dir}, nil
}

// Close stops the cloud and removes its data.
func (c *Cloud) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	closeErr := c.Server.Close(ctx)
	removeErr := os.RemoveAll(c.dir)
	return errors.Join(closeErr, removeErr)
}

// Drain returns when the cloud has no work running or due.
func (c *Cloud) Drain(ctx context.Context) error { return c.Cloud.Drain(ctx) }

// Service returns the cloud's endpoint for a protocol.
func (c *Cloud) Service(p client.Protocol) client.Service {
	switch p {
	case client.REST:
		return client.Service{URL: c.URL + "/pleaseNotify", Protocol: p}
	case client.XMLRPC:
		return client.Service{URL: c.URL + "/RPC2", Protocol: p}
	case client.SOAP:
		return client.Service{URL: c.URL + "/soap", Protocol: p}
	default:
		return client.Service{URL: c.URL + "/websub", Protocol: p}
	}
}
