package errgroup

import (
	"context"
	"sync"
)

type Group struct {
	running sync.WaitGroup
	slots   chan bool
	cancel  func()
	err     error
}

func WithContext(parent context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancel(parent)
	return &Group{cancel: cancel}, ctx
}

func (g *Group) SetLimit(n int) {
	if n >= 0 {
		g.slots = make(chan bool, n)
	}
}

func (g *Group) Go(task func() error) {
	if g.slots != nil {
		g.slots <- true
	}
	g.running.Go(func() {
		if err := task(); err != nil {
			step()
			if g.err == nil {
				g.err = err
			}
			g.stop()
		}
		if g.slots != nil {
			<-g.slots
		}
	})
}

func (g *Group) stop() {
	if g.cancel != nil {
		g.cancel()
	}
}

func (g *Group) Wait() error {
	g.running.Wait()
	g.stop()
	return g.err
}
