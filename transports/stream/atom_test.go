package stream

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"
)

func TestAtomBacklogDropsAndCountsOnlyForAClientThatDoesNotRead(t *testing.T) {
	feed := bytes.Repeat([]byte("x"), 1024)
	const held = maxBacklog/1024 + 1
	for name, c := range map[string]struct {
		reads bool
		sent  int
		end   string
	}{
		"prompt":  {reads: true, sent: 1000, end: "x"},
		"stalled": {sent: 2 * held, end: "x<sorryTooSlow youMissed=\"486\" />\nlast"}, // one backlog in the socket, and one waiting
	} {
		synctest.Test(t, func(t *testing.T) {
			server, client := net.Pipe()
			a := &atomStream{stream: &stream{}, graceLeft: backlogGrace}
			a.conn.useSocket(server)
			received := make(chan []byte)
			read := func() {
				all, _ := io.ReadAll(client)
				received <- all
			}
			if c.reads {
				go read()
			}
			check := func(err error) {
				if err != nil {
					t.Fatal(err)
				}
			}
			for range 1000 {
				check(a.add(feed))
			}
			if !c.reads {
				go read()
				check(a.flush(stallTimeout))
				check(a.add([]byte("last")))
			}
			for a.writing != nil {
				check(a.flush(stallTimeout))
			}
			server.Close()
			all := <-received
			if bytes.Count(all, []byte("x")) != c.sent*1024 || !bytes.HasSuffix(all, []byte(c.end)) {
				t.Errorf("%s: got %d entries, ending in %q", name, bytes.Count(all, []byte("x"))/1024, all[len(all)-60:])
			}
		})
	}
}
