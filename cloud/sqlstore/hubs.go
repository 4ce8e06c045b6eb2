package sqlstore

import (
	"context"
	"strings"

	"rsscloud/cloud"
)

// AddHub adds a branded hub, unless another has its name or its host.
func (s *Store) AddHub(_ context.Context, h cloud.Hub) (added bool, err error) {
	return s.writeStatement(`INSERT INTO hubs (name, host, topics, secret, created_at) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		h.Name, h.Host, strings.Join(h.Topics, " "), h.Secret, millis(h.Created))
}

// RemoveHub deletes a branded hub.
func (s *Store) RemoveHub(_ context.Context, name string) (found bool, err error) {
	return s.writeStatement(`DELETE FROM hubs WHERE name = ?`, name)
}

// Hubs returns all branded hubs in the order of their names.
func (s *Store) Hubs(context.Context) ([]cloud.Hub, error) {
	return s.readHubs(`ORDER BY name`)
}

// Hub returns the branded hub at a host, or the zero Hub.
func (s *Store) Hub(_ context.Context, host string) (cloud.Hub, error) {
	hubs, err := s.readHubs(`WHERE host = ?`, host)
	if err != nil || len(hubs) == 0 {
		return cloud.Hub{}, err
	}
	return hubs[0], nil
}

func (s *Store) readHubs(clause string, params ...any) (hubs []cloud.Hub, err error) {
	var h cloud.Hub
	var topics string
	add := func() {
		h.Topics = strings.Fields(topics)
		hubs = append(hubs, h)
	}
	err = s.read.queryRows(`SELECT name, host, topics, secret, created_at FROM hubs `+clause, params, add,
		&h.Name, &h.Host, &topics, &h.Secret, asTime(&h.Created))
	return hubs, err
}
