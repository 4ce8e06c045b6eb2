package sqlstore

import (
	"context"
	"database/sql"
	"sync"
)

// args are a statement's parameters.
type args = []any

// A session runs statements on a connection or a pool, and prepares each only once. They take no context: all are
// short, and watching one costs a goroutine for each.
type session struct {
	db interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	spell      func(query string) string
	statements sync.Map // of *sql.Stmt, by text
}

func (s *session) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := s.statements.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.db.PrepareContext(context.Background(), s.spell(query))
	if err != nil {
		return nil, err
	}
	if other, loaded := s.statements.LoadOrStore(query, stmt); loaded {
		stmt.Close()
		return other.(*sql.Stmt), nil
	}
	return stmt, nil
}

// change runs a statement and returns the number of rows that it changed.
func (s *session) change(query string, params ...any) (int64, error) {
	stmt, err := s.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(params...)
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
	stmt, err := s.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(params...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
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
		stmt.(*sql.Stmt).Close()
	}
}
