package sqlite

import (
	"strings"

	"rsscloud/cloud/sqlstore"
)

func dialect() sqlstore.Dialect {
	return sqlstore.Dialect{
		Begin:   `BEGIN IMMEDIATE`,
		Size:    `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
		Rewrite: rewrite,
	}
}

// rewrite adapts one of the store's statements to SQLite.
func rewrite(query string, _ []any) (string, sqlstore.Binder, error) {
	// SQLite uses the value of a bare parameter to plan a query, and must then plan it again at every use, which costs
	// more than running it. A unary plus hides the value from the planner, and changes nothing else.
	query = strings.ReplaceAll(query, "?", "+?")
	// There is only one writer, so no row is ever locked by another.
	query = strings.ReplaceAll(query, sqlstore.SkipLocked, "")
	return query, nil, nil
}
