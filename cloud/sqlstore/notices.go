package sqlstore

import "rsscloud/cloud"

// postNotice tells the other nodes of a change. Only an exclusive write may call it, because notices must be numbered
// in the order of their commits.
func (s *session) postNotice(kind cloud.NoticeKind, key string) error {
	if s.dialect.Cluster == nil {
		return nil
	}
	query, params := s.dialect.Cluster.Post(cloud.Notice{Kind: kind, Key: key})
	return s.exec(query, params...)
}

// writeNotice posts a notice in a write of its own.
func (s *Store) writeNotice(kind cloud.NoticeKind, key string) error {
	if s.dialect.Cluster == nil {
		return nil
	}
	return s.writeExclusive(func(tx *session) error { return tx.postNotice(kind, key) })
}
