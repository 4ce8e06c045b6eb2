//go:build trials && linux

package trials

import (
	"context"
	"flag"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"rsscloud/cloud/engine"
	"rsscloud/postgres"
	"rsscloud/sqlite"
)

var (
	onPostgres = flag.Bool("postgres", false, "give each benchmark's cloud a PostgreSQL of its own, in place of SQLite")
	statements = flag.Bool("statements", false, "list the statements that took a trial's PostgreSQL the most time, and the most pages")
)

type store interface {
	engine.Store
	Close() error
}

// open opens the world's database in this process.
func (w *world) open() (db store) {
	w.tb.Helper()
	var err error
	if w.postgres != nil {
		db, err = postgres.Open(w.tb.Context(), w.data)
	} else {
		db, err = sqlite.Open(w.tb.Context(), w.data)
	}
	must(w.tb, err)
	return db
}

// dataSize is the bytes that tables and indexes take on disk.
func (w *world) dataSize() int64 {
	if w.postgres == nil {
		return fileSize(w.tb, w.data)
	}
	return w.ask(`SELECT sum(pg_total_relation_size(oid))::bigint FROM data_tables`)
}

// printStatements shows a statement that scans where it should seek by the pages that it reads.
func (w *world) printStatements() {
	w.connect(func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `CREATE EXTENSION pg_stat_statements`); err != nil {
			return err
		}
		for _, order := range []string{"ms", "pages"} {
			fmt.Printf("\n  %9s %9s %10s\n", "calls", "ms in all", "pages each")
			top := `SELECT calls, total_exec_time AS ms, (shared_blks_hit + shared_blks_read) / calls AS pages, query
				FROM pg_stat_statements WHERE calls > 0 ORDER BY ` + order + ` DESC LIMIT 15`
			rows, _ := conn.Query(ctx, top) // ForEachRow returns the error
			var calls, pages int64
			var took float64
			var query string
			_, err := pgx.ForEachRow(rows, []any{&calls, &took, &pages, &query}, func() error {
				fmt.Printf("  %9d %9.0f %10d  %.170s\n", calls, took, pages, strings.Join(strings.Fields(query), " "))
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
