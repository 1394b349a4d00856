package errgroup

import (
	"context"
	"sync"
)

type Group struct {
	running sync.WaitGroup
	slots   chan bool
	cancel  func(cause error)
	err     error
}

func WithContext(parent context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancelCause(parent)
	return &Group{cancel: cancel}, ctx
}

func (g *Group) SetLimit(n int) {
	if n < 0 {
		g.slots = nil
		return
	}
	if len(g.slots) > 0 {
		panic("the limit changes while tasks run")
	}
	g.slots = make(chan bool, n)
}

func (g *Group) Go(task func() error) {
	if g.slots != nil {
		g.slots <- true
	}
	g.start(task)
}

func (g *Group) TryGo(task func() error) bool {
	if g.slots != nil {
		select {
		case g.slots <- true:
		default:
			return false
		}
	}
	g.start(task)
	return true
}

func (g *Group) start(task func() error) {
	g.running.Go(func() {
		defer g.leave()
		if err := task(); err != nil {
			step()
			if g.err == nil {
				g.err = err
				g.stop()
			}
		}
	})
}

func (g *Group) leave() {
	if g.slots != nil {
		<-g.slots
	}
}

func (g *Group) stop() {
	if g.cancel != nil {
		g.cancel(g.err)
	}
}

func (g *Group) Wait() error {
	g.running.Wait()
	g.stop()
	return g.err
}
