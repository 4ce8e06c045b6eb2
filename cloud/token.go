package cloud

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A Scope is what a token may do. The names are stored.
type Scope string

// The scopes.
const (
	ScopeAdmin Scope = "admin" // everything
	ScopeRead  Scope = "read"  // see the admin pages, and change nothing
	ScopeHost  Scope = "host"  // upload and delete the hosted feeds of some names
)

// Allows reports whether a token of this scope may do what needs another.
func (s Scope) Allows(needed Scope) bool { return s == needed || s == ScopeAdmin }

// SignInLife is how long a sign-in lasts.
const SignInLife = 12 * time.Hour

// A Token lets its bearer do what its scope allows. Only the Hash of its secret is stored.
type Token struct {
	Name    string
	Scope   Scope
	Names   Names // with ScopeHost
	Created time.Time
}

// Names is a hosted feed's name, or the start of some followed by "*".
type Names string

// Cover reports whether a name is among them.
func (n Names) Cover(name string) bool {
	prefix, open := strings.CutSuffix(string(n), "*")
	return name == prefix || open && strings.HasPrefix(name, prefix)
}

func (n Names) valid() bool {
	return n == "*" || hostedNames.MatchString(strings.TrimSuffix(string(n), "*"))
}

// plainName reports whether an operator's name for something is safe in a log or a table.
func plainName(name string) bool {
	ok, _ := regexp.MatchString(`^[\pL\pN][\pL\pM\pN_.@-]{0,63}$`, name)
	return ok
}

// A Hash stands for a secret in the store. A fast one will do, as each secret has 130 random bits.
type Hash [sha256.Size]byte

func hashOf(secret string) Hash { return sha256.Sum256([]byte(secret)) }

// A TokenStore keeps tokens and the sign-ins made with them.
type TokenStore interface {
	// AddToken adds a token, unless one has its name.
	AddToken(ctx context.Context, t Token, h Hash) (added bool, err error)
	// Tokens returns all tokens by name.
	Tokens(ctx context.Context) ([]Token, error)
	// RevokeToken deletes a token and its sign-ins.
	RevokeToken(ctx context.Context, name string) (found bool, err error)
	// Token returns the token that has the hash.
	Token(ctx context.Context, h Hash) (t Token, found bool, err error)
	// SignedIn returns the token of a sign-in that has not expired.
	SignedIn(ctx context.Context, signIn Hash, now time.Time) (t Token, found bool, err error)
	// AddSignIn adds a sign-in, and drops those that have expired.
	AddSignIn(ctx context.Context, signIn, token Hash, now, expires time.Time) error
	DropSignIn(ctx context.Context, signIn Hash) error
}

// AddToken stores a new token and returns its secret, which nobody can learn again. A running Cloud honours it at once.
func AddToken(ctx context.Context, store TokenStore, t Token) (secret string, err error) {
	if !plainName(t.Name) {
		return "", fmt.Errorf("a token's name is up to 64 letters, digits and the marks _ . @ -, which %q is not", t.Name)
	}
	switch {
	case t.Scope == ScopeHost && !t.Names.valid():
		return "", errors.New("the scope host needs --names: a feed's name, such as ann.xml, or the start of some, such as 'ann-*'")
	case t.Scope != ScopeHost && t.Names != "":
		return "", errors.New("--names limits only the scope host; add --scope host")
	}
	secret = "rsc_" + rand.Text() // the prefix lets people and scanners tell what has leaked
	added, err := store.AddToken(ctx, t, hashOf(secret))
	if err == nil && !added {
		err = fmt.Errorf("there is already a token named %s; revoke it, or pick another name", t.Name)
	}
	return secret, err
}

// Token returns the token with a secret. It asks the store each time, so a revocation needs no signal.
func (c *Cloud) Token(ctx context.Context, secret string) (t Token, found bool, err error) {
	t, found, err = c.store.Token(ctx, hashOf(secret))
	return t, found, c.orStoreFailed(err)
}

// SignIn returns a key that stands for a token for SignInLife, so that a browser need not keep the token itself.
func (c *Cloud) SignIn(ctx context.Context, by Operator, secret string) (key string, err error) {
	key, now := rand.Text(), c.Now()
	if err := c.store.AddSignIn(ctx, hashOf(key), hashOf(secret), now, now.Add(SignInLife)); err != nil {
		return "", c.storeFailed(err)
	}
	c.audit(ctx, by, "sign in", "")
	return key, nil
}

// SignedIn is Token for the key of a sign-in.
func (c *Cloud) SignedIn(ctx context.Context, key string) (t Token, found bool, err error) {
	t, found, err = c.store.SignedIn(ctx, hashOf(key), c.Now())
	return t, found, c.orStoreFailed(err)
}

// SignOut ends a sign-in.
func (c *Cloud) SignOut(ctx context.Context, key string) error {
	return c.orStoreFailed(c.store.DropSignIn(ctx, hashOf(key)))
}
