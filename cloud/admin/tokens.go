// Package admin does what the operator asks: tokens, blocks, searches, and changes to subscriptions and listings. None of its
// reads has an index of its own, which every write would pay for.
package admin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

// SignInLife is how long a sign-in lasts.
const SignInLife = 12 * time.Hour

// TokenStore keeps tokens and the sign-ins that were made with them.
type TokenStore interface {
	// AddToken adds a token, unless one has its name.
	AddToken(ctx context.Context, t cloud.Token, h cloud.Hash) (added bool, err error)
	// Tokens returns all tokens, in the order of their names.
	Tokens(ctx context.Context) ([]cloud.Token, error)
	// RevokeToken deletes a token and its sign-ins.
	RevokeToken(ctx context.Context, name string) (found bool, err error)
	// Token returns the token that has the hash.
	Token(ctx context.Context, h cloud.Hash) (t cloud.Token, found bool, err error)
	// SignedIn returns the token of a sign-in that has not expired.
	SignedIn(ctx context.Context, signIn cloud.Hash, now time.Time) (t cloud.Token, found bool, err error)
	// AddSignIn adds a sign-in, and drops those that have expired.
	AddSignIn(ctx context.Context, signIn, token cloud.Hash, now, expires time.Time) error
	DropSignIn(ctx context.Context, signIn cloud.Hash) error
}

func hashOf(secret string) cloud.Hash { return sha256.Sum256([]byte(secret)) }

// AddToken stores a new token and returns its secret, which nobody can learn again. A running cloud accepts it at once.
func AddToken(ctx context.Context, store TokenStore, t cloud.Token) (secret string, err error) {
	validNames := t.Names == "*" || cloud.IsHostedName(strings.TrimSuffix(string(t.Names), "*"))
	switch {
	case !cloud.IsPlainName(t.Name):
		return "", fmt.Errorf("a token's name is up to 64 letters, digits and the marks _ . @ -, which %q is not", t.Name)
	case t.Scope == cloud.ScopeHost && !validNames:
		return "", errors.New("the scope host needs --names: a feed's name, such as ann.xml, or the start of some, such as 'ann-*'")
	case t.Scope != cloud.ScopeHost && t.Names != "":
		return "", errors.New("--names limits only the scope host; add --scope host")
	}
	secret = "rsc_" + rand.Text() // the prefix lets people and scanners tell what has leaked
	added, err := store.AddToken(ctx, t, hashOf(secret))
	if err == nil && !added {
		err = fmt.Errorf("there is already a token named %s; revoke it, or pick another name", t.Name)
	}
	return secret, err
}

// Tokens checks secrets and sign-ins. It asks the store each time, so a revocation holds at once.
type Tokens struct {
	runner *work.Runner
	store  TokenStore
}

// NewTokens returns the Tokens in a store.
func NewTokens(runner *work.Runner, store TokenStore) *Tokens { return &Tokens{runner, store} }

// Find returns the token that has a secret.
func (ts *Tokens) Find(ctx context.Context, secret string) (t cloud.Token, found bool, err error) {
	t, found, err = ts.store.Token(ctx, hashOf(secret))
	return t, found, ts.runner.StoreError(err)
}

// SignIn returns a key that stands for a token for SignInLife, so that a browser need not keep the token itself.
func (ts *Tokens) SignIn(ctx context.Context, by cloud.Operator, secret string) (key string, err error) {
	key = rand.Text()
	now := ts.runner.Now()
	if err := ts.store.AddSignIn(ctx, hashOf(key), hashOf(secret), now, now.Add(SignInLife)); err != nil {
		return "", ts.runner.StoreError(err)
	}
	by.Audit(ctx, ts.runner.Log, "sign in", "")
	return key, nil
}

// SignedIn is Find for the key of a sign-in.
func (ts *Tokens) SignedIn(ctx context.Context, key string) (t cloud.Token, found bool, err error) {
	t, found, err = ts.store.SignedIn(ctx, hashOf(key), ts.runner.Now())
	return t, found, ts.runner.StoreError(err)
}

// SignOut ends a sign-in.
func (ts *Tokens) SignOut(ctx context.Context, key string) error {
	return ts.runner.StoreError(ts.store.DropSignIn(ctx, hashOf(key)))
}
