package sqlstore

import (
	"context"
	"strings"

	"rsscloud/cloud"
)

// AddHub adds a hub, unless one has its name or its host.
func (s *Store) AddHub(_ context.Context, h cloud.Hub) (added bool, err error) {
	return s.changeOne(`INSERT INTO hubs (name, host, topics, secret, created_at) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		h.Name, h.Host, strings.Join(h.Topics, " "), h.Secret, ms(h.Created))
}

// RemoveHub deletes a hub.
func (s *Store) RemoveHub(_ context.Context, name string) (found bool, err error) {
	return s.changeOne(`DELETE FROM hubs WHERE name = ?`, name)
}

// Hubs returns all hubs by name.
func (s *Store) Hubs(context.Context) ([]cloud.Hub, error) { return s.hubs(`ORDER BY name`, nil) }

// Hub returns the hub at a host.
func (s *Store) Hub(_ context.Context, host string) (cloud.Hub, error) {
	hubs, err := s.hubs(`WHERE host = ?`, args{host})
	if len(hubs) == 0 {
		return cloud.Hub{}, err
	}
	return hubs[0], err
}

func (s *Store) hubs(which string, params args) (hubs []cloud.Hub, err error) {
	var h cloud.Hub
	var topics string
	err = s.read.rows(`SELECT name, host, topics, secret, created_at FROM hubs `+which, params, func() {
		h.Topics = strings.Fields(topics)
		hubs = append(hubs, h)
	}, &h.Name, &h.Host, &topics, &h.Secret, when(&h.Created))
	return hubs, err
}
