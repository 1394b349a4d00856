package context

import (
	"errors"
	"time"
)

type Context interface {
	Deadline() (time.Time, bool)
	Done() <-chan struct{}
	Err() error
	Value(key any) any
}

type CancelFunc func()
type CancelCauseFunc func(cause error)

var Canceled = errors.New("context canceled")
var DeadlineExceeded = errors.New("context deadline exceeded")

type endless struct{ values Context }

func (endless) Deadline() (time.Time, bool) { return unknown, false }
func (endless) Done() <-chan struct{}       { return nil }
func (endless) Err() error                  { return nil }

func (e endless) Value(key any) any {
	if _, own := key.(nearest); own || e.values == nil {
		return nil
	}
	return e.values.Value(key)
}

func Background() Context                  { return endless{} }
func TODO() Context                        { return endless{} }
func WithoutCancel(parent Context) Context { return endless{parent} }

type binding struct {
	Context
	key, value any
}

func (b *binding) Value(key any) any {
	if _, own := key.(nearest); !own && key == b.key {
		return b.value
	}
	return b.Context.Value(key)
}

func WithValue(parent Context, key, value any) Context { return &binding{parent, key, value} }

// The key under which a context gives its nearest node.
type nearest struct{}

// A context that can be cancelled, and with it all of its children in one step.
type node struct {
	Context
	done     chan struct{}
	err      error
	cause    error
	after    func()
	above    *node
	children []*node
	deadline <-chan time.Time
}

func (n *node) Done() <-chan struct{} { return n.done }

func (n *node) Deadline() (time.Time, bool) {
	if n.deadline != nil {
		return unknown, true
	}
	return n.Context.Deadline()
}

func (n *node) Err() error {
	step()
	return n.err
}

func (n *node) Value(key any) any {
	if _, own := key.(nearest); own {
		return n
	}
	return n.Context.Value(key)
}

func (n *node) end(err, cause error) {
	if n.err != nil {
		return
	}
	n.err, n.cause = err, cause
	if cause == nil {
		n.cause = err
	}
	if afterFunc := n.after; afterFunc != nil {
		go afterFunc()
	}
	fire(n.done)
	disarm(n.deadline)
	for _, child := range n.children {
		child.end(err, cause)
	}
	if n.above != nil {
		var others []*node
		for _, child := range n.above.children {
			if child != n {
				others = append(others, child)
			}
		}
		n.above.children = others
	}
}

func (n *node) cancel() {
	step()
	n.end(Canceled, nil)
}

func derive(parent Context, deadline <-chan time.Time) *node {
	n := &node{Context: parent, done: make(chan struct{}), deadline: deadline}
	done := parent.Done()
	if done == nil {
		return n
	}
	if above, ok := parent.Value(nearest{}).(*node); ok && above.done == done {
		step()
		if above.err != nil {
			n.end(above.err, above.cause)
		} else {
			n.above = above
			above.children = append(above.children, n)
		}
		return n
	}
	propagate := func() {
		select {
		case <-done:
			err, cause := parent.Err(), Cause(parent)
			step()
			n.end(err, cause)
		case <-n.done:
		}
	}
	go propagate()
	return n
}

func WithCancel(parent Context) (Context, CancelFunc) {
	n := derive(parent, nil)
	return n, n.cancel
}

func WithCancelCause(parent Context) (Context, CancelCauseFunc) {
	n := derive(parent, nil)
	return n, func(cause error) {
		step()
		n.end(Canceled, cause)
	}
}

func Cause(ctx Context) error {
	if n, ok := ctx.Value(nearest{}).(*node); ok {
		step()
		return n.cause
	}
	return ctx.Err()
}

func AfterFunc(ctx Context, afterFunc func()) func() bool {
	n := derive(ctx, nil)
	if n.err != nil {
		go afterFunc()
	}
	n.after = afterFunc
	return func() bool {
		step()
		waiting := n.err == nil
		n.after = nil
		n.end(Canceled, nil)
		return waiting
	}
}

func WithTimeoutCause(parent Context, _ time.Duration, cause error) (Context, CancelFunc) {
	n := derive(parent, time.After(0))
	deadline := func() {
		expire(n.deadline)
		n.end(DeadlineExceeded, cause)
	}
	go deadline()
	return n, n.cancel
}

func WithTimeout(parent Context, _ time.Duration) (Context, CancelFunc) {
	return WithTimeoutCause(parent, 0, nil)
}

func WithDeadline(parent Context, _ time.Time) (Context, CancelFunc) {
	return WithTimeoutCause(parent, 0, nil)
}

func WithDeadlineCause(parent Context, _ time.Time, cause error) (Context, CancelFunc) {
	return WithTimeoutCause(parent, 0, cause)
}
