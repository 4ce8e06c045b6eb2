package cloud

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"net/netip"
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

// Allows reports whether a token of this scope may do what needs another scope.
func (s Scope) Allows(needed Scope) bool { return s == needed || s == ScopeAdmin }

// A Token lets its bearer do what its scope allows. Only the Hash of its secret is stored.
type Token struct {
	Name    string
	Scope   Scope
	Names   Names // the hosted feeds that a token with ScopeHost may change
	Created time.Time
}

// Names is a hosted feed's name, or the start of some names followed by "*".
type Names string

// Cover reports whether a name is among them.
func (n Names) Cover(name string) bool {
	prefix, open := strings.CutSuffix(string(n), "*")
	return name == prefix || open && strings.HasPrefix(name, prefix)
}

// A Hash stands for a secret in the store. A fast hash will do, because each secret has 130 random bits.
type Hash [sha256.Size]byte

// IsPlainName reports whether an operator's name for a token or a hub is safe in a log or a table.
func IsPlainName(name string) bool {
	ok, _ := regexp.MatchString(`^[\pL\pN][\pL\pM\pN_.@-]{0,63}$`, name)
	return ok
}

// An Operator is someone who makes a change that needs a token.
type Operator struct {
	Token
	Addr netip.Addr
}

// Audit logs a change that the operator has made.
func (o Operator) Audit(ctx context.Context, log *slog.Logger, action, target string) {
	log.LogAttrs(ctx, slog.LevelInfo, "admin",
		slog.String("action", action), slog.String("target", target), slog.String("by", o.Name), slog.String("from", o.Addr.String()))
}
