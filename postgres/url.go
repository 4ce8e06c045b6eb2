package postgres

import (
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// IsURL reports whether a value of --data names a PostgreSQL database.
func IsURL(data string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(data), "://")
	return found && (scheme == "postgres" || scheme == "postgresql")
}

// Describe names the database at a URL, without its password.
func Describe(dataURL string) string {
	config, err := parseURL(dataURL)
	if err != nil {
		return "the PostgreSQL database"
	}
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	return "postgres://" + url.User(config.User).String() + "@" + address + "/" + config.Database
}

// parseURL reads a database's URL. None of its errors shows the password.
func parseURL(dataURL string) (*pgx.ConnConfig, error) {
	scheme, rest, _ := strings.Cut(dataURL, "://")
	if hasAmbiguousLogin(rest) {
		return nil, errors.New("the URL's login is ambiguous; write / in a password as %2F, and any @ but the one before the host as %40")
	}
	return pgx.ParseConfig(strings.ToLower(scheme) + "://" + rest)
}

// hasAmbiguousLogin reports whether the part of a URL after :// may have a password with an unescaped @ or /. As in libpq,
// the login ends at the first of those. The rest of such a password would be taken for a host or a database, and would be
// shown in messages.
func hasAmbiguousLogin(afterScheme string) bool {
	end := strings.IndexAny(afterScheme, "@/")
	return end >= 0 && strings.Contains(afterScheme[:end], ":") && strings.Contains(afterScheme[end+1:], "@")
}
