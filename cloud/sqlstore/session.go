package sqlstore

import (
	"context"
	"database/sql"
	"sync"

	"rsscloud/cloud"
)

// args are a statement's parameters.
type args = []any

// A preparer is a connection or a pool of them.
type preparer interface {
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

// A session runs statements on a connection or a pool, and prepares each statement only once.
//
// Its methods do not take the caller's context. All statements are short, and watching a context would cost a goroutine
// for each of them.
type session struct {
	db         preparer
	dialect    *Dialect
	statements sync.Map    // maps a statement's text to its *statement
	claim      cloud.Claim // in a transaction, the claim that it runs under
}

type statement struct {
	*sql.Stmt
	bind Binder // may be nil
}

// prepare returns the prepared form of a query, and the parameters to run it with.
func (s *session) prepare(ctx context.Context, query string, params args) (*sql.Stmt, args, error) {
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	stmt, err := s.cachedStatement(ctx, query, params)
	if err != nil {
		return nil, nil, err
	}
	if stmt.bind == nil {
		return stmt.Stmt, params, nil
	}
	bound, err := stmt.bind(params)
	return stmt.Stmt, bound, err
}

func (s *session) cachedStatement(ctx context.Context, query string, params args) (*statement, error) {
	if cached, ok := s.statements.Load(query); ok {
		return cached.(*statement), nil
	}
	rewritten, bind, err := s.dialect.Rewrite(query, params)
	if err != nil {
		return nil, err
	}
	prepared, err := s.db.PrepareContext(ctx, rewritten)
	if err != nil {
		return nil, err
	}
	cached, lostRace := s.statements.LoadOrStore(query, &statement{prepared, bind})
	if lostRace {
		prepared.Close()
	}
	return cached.(*statement), nil
}

// exec runs a statement.
func (s *session) exec(query string, params ...any) error {
	_, err := s.execCount(query, params...)
	return err
}

// execCount runs a statement, and returns the number of rows that it changed.
func (s *session) execCount(query string, params ...any) (int64, error) {
	ctx, cancel := s.dialect.statementContext()
	defer cancel()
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

// execEach runs several statements with the same parameters, and stops at the first that fails.
func (s *session) execEach(params args, queries ...string) error {
	for _, query := range queries {
		if err := s.exec(query, params...); err != nil {
			return err
		}
	}
	return nil
}

// queryRows scans each row of a query into the same columns, and calls onRow after each.
func (s *session) queryRows(query string, params args, onRow func(), columns ...any) error {
	ctx, cancel := s.dialect.statementContext()
	defer cancel()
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
		s.decodeTexts(columns)
		onRow()
	}
	return rows.Err()
}

func (s *session) decodeTexts(columns []any) {
	if s.dialect.DecodeText == nil {
		return
	}
	for _, column := range columns {
		if text, ok := column.(*string); ok {
			*text = s.dialect.DecodeText(*text)
		}
	}
}

// queryRow scans a query that returns one row at most, and reports whether there was a row. If there was none, the
// columns keep their values.
func (s *session) queryRow(query string, params args, columns ...any) (found bool, err error) {
	err = s.queryRows(query, params, func() { found = true }, columns...)
	return found, err
}

// exists reports whether a query of the form SELECT 1 returns a row.
func (s *session) exists(query string, params ...any) (bool, error) {
	var one int64
	return s.queryRow(query, params, &one)
}

// collect scans each row of a query into columns, which must point into *row, and returns a copy of *row for each.
func collect[T any](s *session, row *T, query string, params args, columns ...any) (all []T, err error) {
	err = s.queryRows(query, params, func() { all = append(all, *row) }, columns...)
	return all, err
}

// collectColumn returns the values of a query that selects one column.
func collectColumn[T any](s *session, query string, params ...any) ([]T, error) {
	var value T
	return collect(s, &value, query, params, &value)
}

func (s *session) close() {
	for _, stmt := range s.statements.Range {
		stmt.(*statement).Close()
	}
}
