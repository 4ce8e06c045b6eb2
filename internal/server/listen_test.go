package server

import (
	"errors"
	"net"
	"testing"
)

func TestListenersShareOneBudget(t *testing.T) {
	t.Parallel()
	plain, secure, err := listen(t.Context(), Config{Listen: "127.0.0.1:0", TLS: TLS{Listen: []string{"127.0.0.1:0"}}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer plain.close()
	for _, l := range []net.Listener{plain[0], plain[0], secure[0]} {
		caller, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer caller.Close()
	}
	first, err := plain[0].Accept()
	if err != nil {
		t.Fatal(err)
	}
	// Only the budget is closed, so an Accept that ignored it would return the caller who is waiting.
	secure[0].(*limitedListener).stop()
	defer secure.close()
	if _, err := secure[0].Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("with the one slot taken at another listener, Accept returned %v", err)
	}
	first.Close()
	first.Close() // frees no second slot
	second, err := plain[0].Accept()
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}
