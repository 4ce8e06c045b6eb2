package cloud

import "sync"

// maxResting goroutines wait for more work.
const maxResting = 128

// A crew is a WaitGroup whose goroutines are used again. A new one must grow its stack several times to get as deep
// as a request or a query goes, which costs about as much as the request itself.
type crew struct {
	work sync.WaitGroup

	mu      sync.Mutex
	resting []chan func()
}

// Go runs f in a goroutine.
func (c *crew) Go(f func()) {
	c.work.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.resting) - 1; last >= 0 {
		c.resting[last] <- f
		c.resting = c.resting[:last]
		return
	}
	go c.run(f)
}

func (c *crew) run(f func()) {
	for next := make(chan func(), 1); f != nil; f = <-next {
		f()
		c.mu.Lock()
		if len(c.resting) < maxResting {
			c.resting = append(c.resting, next)
		} else {
			close(next)
		}
		c.mu.Unlock()
		c.work.Done()
	}
}

// Wait waits for all work to end, and dismisses the goroutines.
func (c *crew) Wait() {
	c.work.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, next := range c.resting {
		close(next)
	}
	c.resting = nil
}
