package outbound

// A connList is a list of connections in the order in which they were added. It is linked through the connections
// themselves, so moving one between lists allocates nothing.
type connList struct {
	end conn // comes before the oldest and after the newest
}

func (l *connList) init() { l.end.older, l.end.newer = &l.end, &l.end }

// oldest returns the first connection, or nil.
func (l *connList) oldest() *conn { return l.after(&l.end) }

// after returns the connection that follows c, or nil.
func (l *connList) after(c *conn) *conn {
	if c.newer == &l.end {
		return nil
	}
	return c.newer
}

func (l *connList) add(c *conn) {
	c.older, c.newer = l.end.older, &l.end
	c.older.newer, c.newer.older = c, c
}

// unlink removes the connection from the list that it is in.
func (c *conn) unlink() { c.older.newer, c.newer.older = c.newer, c.older }
