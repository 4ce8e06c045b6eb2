package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// selectTokens starts a query whose rows tokenFields scans.
const selectTokens = `SELECT name, scope, names, created_at FROM tokens `

func tokenFields(t *cloud.Token) []any { return []any{&t.Name, &t.Scope, &t.Names, asTime(&t.Created)} }

// AddToken adds a token, unless another has its name.
func (s *Store) AddToken(_ context.Context, t cloud.Token, h cloud.Hash) (added bool, err error) {
	return s.writeStatement(`INSERT INTO tokens (hash, name, scope, names, created_at) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		h[:], t.Name, string(t.Scope), string(t.Names), millis(t.Created))
}

// Tokens returns all tokens in the order of their names.
func (s *Store) Tokens(context.Context) ([]cloud.Token, error) {
	var t cloud.Token
	return collect(s.read, &t, selectTokens+`ORDER BY name`, nil, tokenFields(&t)...)
}

// RevokeToken deletes a token and its sign-ins.
func (s *Store) RevokeToken(_ context.Context, name string) (found bool, err error) {
	err = s.writeExclusive(func(tx *session) error {
		if err := tx.exec(`DELETE FROM sign_ins WHERE token = (SELECT hash FROM tokens WHERE name = ?)`, name); err != nil {
			return err
		}
		deleted, err := tx.execCount(`DELETE FROM tokens WHERE name = ?`, name)
		found = deleted > 0
		return err
	})
	return found, err
}

// Token returns the token whose secret has the given hash.
func (s *Store) Token(_ context.Context, h cloud.Hash) (t cloud.Token, found bool, err error) {
	found, err = s.read.queryRow(selectTokens+`WHERE hash = ?`, args{h[:]}, tokenFields(&t)...)
	return t, found, err
}

// SignedIn returns the token of a sign-in that has not expired.
func (s *Store) SignedIn(_ context.Context, signIn cloud.Hash, now time.Time) (t cloud.Token, found bool, err error) {
	found, err = s.read.queryRow(selectTokens+`WHERE hash = (SELECT token FROM sign_ins WHERE sign_ins.hash = ? AND expires > ?)`,
		args{signIn[:], millis(now)}, tokenFields(&t)...)
	return t, found, err
}

// AddSignIn adds a sign-in, and deletes those that have expired.
func (s *Store) AddSignIn(_ context.Context, signIn, token cloud.Hash, now, expires time.Time) error {
	return s.writeExclusive(func(tx *session) error {
		if err := tx.exec(`DELETE FROM sign_ins WHERE expires <= ?`, millis(now)); err != nil {
			return err
		}
		return tx.exec(`INSERT INTO sign_ins (hash, token, expires) VALUES (?, ?, ?)`, signIn[:], token[:], millis(expires))
	})
}

// DropSignIn deletes a sign-in.
func (s *Store) DropSignIn(_ context.Context, signIn cloud.Hash) error {
	_, err := s.writeStatement(`DELETE FROM sign_ins WHERE hash = ?`, signIn[:])
	return err
}
