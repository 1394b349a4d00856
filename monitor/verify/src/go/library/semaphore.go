package semaphore

import (
	"context"
	"slices"
)

// Waiters are served in order, so a large one holds up small ones behind it.
type Weighted struct {
	size, held int64
	queue      []*waiter
}

type waiter struct {
	weight int64
	served chan bool
}

func NewWeighted(size int64) *Weighted { return &Weighted{size: size} }

func (s *Weighted) TryAcquire(weight int64) bool {
	step()
	if len(s.queue) > 0 || weight > s.size-s.held {
		return false
	}
	s.held += weight
	return true
}

func (s *Weighted) Acquire(ctx context.Context, weight int64) error {
	if err := ctx.Err(); err != nil || s.TryAcquire(weight) {
		return err
	}
	own := &waiter{weight, make(chan bool)}
	if weight <= s.size {
		s.queue = append(s.queue, own)
	}
	select {
	case <-own.served:
		return nil
	case <-ctx.Done():
	}
	step()
	if at := slices.Index(s.queue, own); at >= 0 {
		s.queue = slices.Concat(s.queue[:at], s.queue[at+1:])
	} else if weight <= s.size {
		s.held -= weight
	}
	s.serve()
	return ctx.Err()
}

func (s *Weighted) Release(weight int64) {
	step()
	if s.held -= weight; s.held < 0 {
		panic("more is released than is held")
	}
	s.serve()
}

func (s *Weighted) serve() {
	for len(s.queue) > 0 && s.queue[0].weight <= s.size-s.held {
		s.held += s.queue[0].weight
		fire(s.queue[0].served)
		s.queue = slices.Concat(s.queue[1:])
	}
}
