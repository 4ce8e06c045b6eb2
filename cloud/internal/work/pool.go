package work

import "sync"

// maxIdle is how many goroutines a Pool keeps waiting for more work.
const maxIdle = 128

// A Pool is a WaitGroup whose goroutines are used again. A new goroutine must grow its stack several times to get as
// deep as a request or a query goes, which costs about as much as the request itself.
type Pool struct {
	running sync.WaitGroup

	mu   sync.Mutex
	idle []chan func()
}

// Go runs f in a goroutine.
func (p *Pool) Go(f func()) {
	p.running.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		p.idle[last] <- f
		p.idle = p.idle[:last]
		return
	}
	go p.run(f)
}

func (p *Pool) run(f func()) {
	next := make(chan func(), 1)
	for f != nil {
		f()
		p.mu.Lock()
		if len(p.idle) < maxIdle {
			p.idle = append(p.idle, next)
		} else {
			close(next)
		}
		p.mu.Unlock()
		p.running.Done()
		f = <-next
	}
}

// Wait waits for all functions to return, and ends the idle goroutines.
func (p *Pool) Wait() {
	p.running.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, next := range p.idle {
		close(next)
	}
	p.idle = nil
}
