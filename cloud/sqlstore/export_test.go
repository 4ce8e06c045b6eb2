package sqlstore

// Unwrap lets a test reach the Store that is embedded in a database.
func (s *Store) Unwrap() *Store { return s }

// ObserveStatements has the Store call observe with each statement that it prepares from now on. No other goroutine may be
// using the Store at the time of the call.
func (s *Store) ObserveStatements(observe func(query string)) {
	rewrite := s.dialect.Rewrite
	s.dialect.Rewrite = func(query string, params []any) (string, Binder, error) {
		observe(query)
		return rewrite(query, params)
	}
}
