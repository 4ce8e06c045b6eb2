package sqlstore

import (
	"context"
	"database/sql"
	"sync"

	"rsscloud/cloud"
)

// args are a statement's parameters.
type args = []any

// A session runs statements on a connection or a pool, and prepares each only once. They take no caller's context: all
// are short, and watching one costs a goroutine for each.
type session struct {
	db interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	dialect    *Dialect
	statements sync.Map    // of *statement, by text
	claim      cloud.Claim // that a transaction runs under
}

type statement struct {
	*sql.Stmt
	bind func([]any) []any
}

// prepare returns a statement, and the parameters to run it with.
func (s *session) prepare(ctx context.Context, query string, params args) (*sql.Stmt, args, error) {
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	known, ok := s.statements.Load(query)
	if !ok {
		spelled, bind := s.dialect.Spell(query, params)
		stmt, err := s.db.PrepareContext(ctx, spelled)
		if err != nil {
			return nil, nil, err
		}
		if known, ok = s.statements.LoadOrStore(query, &statement{stmt, bind}); ok {
			stmt.Close()
		}
	}
	stmt := known.(*statement)
	if stmt.bind != nil {
		params = stmt.bind(params)
	}
	return stmt.Stmt, params, nil
}

// change runs a statement and returns the number of rows that it changed.
func (s *session) change(query string, params ...any) (int64, error) {
	ctx, done := s.dialect.statement()
	defer done()
	stmt, params, err := s.prepare(ctx, query, params)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(ctx, params...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *session) exec(query string, params ...any) error {
	_, err := s.change(query, params...)
	return err
}

// execEach runs statements that take the same parameters, up to the first that fails.
func (s *session) execEach(params args, queries ...string) error {
	for _, query := range queries {
		if err := s.exec(query, params...); err != nil {
			return err
		}
	}
	return nil
}

// rows scans each row of a query into the same columns, and then calls each.
func (s *session) rows(query string, params args, each func(), columns ...any) error {
	ctx, done := s.dialect.statement()
	defer done()
	stmt, params, err := s.prepare(ctx, query, params)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, params...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		for i := 0; s.dialect.Text != nil && i < len(columns); i++ {
			if text, ok := columns[i].(*string); ok {
				*text = s.dialect.Text(*text)
			}
		}
		each()
	}
	return rows.Err()
}

// row scans a query of one row at most, and reports whether there was one.
func (s *session) row(query string, params args, columns ...any) (found bool, err error) {
	err = s.rows(query, params, func() { found = true }, columns...)
	return found, err
}

// collect returns the values that v has after each row is scanned into columns, which point into it.
func collect[T any](s *session, v *T, query string, params args, columns ...any) (all []T, err error) {
	err = s.rows(query, params, func() { all = append(all, *v) }, columns...)
	return all, err
}

func (s *session) close() {
	for _, stmt := range s.statements.Range {
		stmt.(*statement).Close()
	}
}
