package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

const selectTokens = `SELECT name, scope, names, created_at FROM tokens `

func tokenColumns(t *cloud.Token) []any { return []any{&t.Name, &t.Scope, &t.Names, when(&t.Created)} }

// AddToken adds a token, unless one has its name.
func (s *Store) AddToken(_ context.Context, t cloud.Token, h cloud.Hash) (added bool, err error) {
	return s.changeOne(`INSERT INTO tokens (hash, name, scope, names, created_at) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		h[:], t.Name, string(t.Scope), string(t.Names), ms(t.Created))
}

// Tokens returns all tokens by name.
func (s *Store) Tokens(context.Context) ([]cloud.Token, error) {
	var t cloud.Token
	return collect(s.read, &t, selectTokens+`ORDER BY name`, nil, tokenColumns(&t)...)
}

// RevokeToken deletes a token and its sign-ins.
func (s *Store) RevokeToken(_ context.Context, name string) (found bool, err error) {
	err = s.write(func(tx *session) error {
		if err := tx.exec(`DELETE FROM sign_ins WHERE token = (SELECT hash FROM tokens WHERE name = ?)`, name); err != nil {
			return err
		}
		n, err := tx.change(`DELETE FROM tokens WHERE name = ?`, name)
		found = n > 0
		return err
	})
	return found, err
}

// Token returns the token that has the hash.
func (s *Store) Token(_ context.Context, h cloud.Hash) (t cloud.Token, found bool, err error) {
	found, err = s.read.row(selectTokens+`WHERE hash = ?`, args{h[:]}, tokenColumns(&t)...)
	return t, found, err
}

// SignedIn returns the token of a sign-in that has not expired.
func (s *Store) SignedIn(_ context.Context, signIn cloud.Hash, now time.Time) (t cloud.Token, found bool, err error) {
	found, err = s.read.row(selectTokens+`WHERE hash = (SELECT token FROM sign_ins WHERE sign_ins.hash = ? AND expires > ?)`,
		args{signIn[:], ms(now)}, tokenColumns(&t)...)
	return t, found, err
}

// AddSignIn adds a sign-in, and drops those that have expired.
func (s *Store) AddSignIn(_ context.Context, signIn, token cloud.Hash, now, expires time.Time) error {
	return s.write(func(tx *session) error {
		if err := tx.exec(`DELETE FROM sign_ins WHERE expires <= ?`, ms(now)); err != nil {
			return err
		}
		return tx.exec(`INSERT INTO sign_ins (hash, token, expires) VALUES (?, ?, ?)`, signIn[:], token[:], ms(expires))
	})
}

// DropSignIn deletes a sign-in.
func (s *Store) DropSignIn(_ context.Context, signIn cloud.Hash) error {
	return s.write(func(tx *session) error { return tx.exec(`DELETE FROM sign_ins WHERE hash = ?`, signIn[:]) })
}
