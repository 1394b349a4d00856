package testing

import "context"

// A subtest runs in its parent's goroutine, which would only wait for it, until it calls Parallel.
type T struct {
	parent  *T
	cleanup func()
	ctx     context.Context
	cancel  func()
	ended   bool
	// Set once it has parallel subtests, and once it is one.
	subtests *parallel
	leave    func()
}

type parallel struct {
	start   chan bool
	running waitgroup
}

func test(body func(*T)) { new(T).run(body) }

type M struct{ body func(*T) }

func prepare(body func(*T)) *M { return &M{body} }

func (m *M) Run() int {
	begintest()
	test(m.body)
	return unknown
}

func (t *T) run(body func(*T)) {
	defer func() {
		if t.leave != nil {
			t.leave()
		}
		catchexit()
	}()
	defer func() {
		if t.ended = true; t.cancel != nil {
			t.cancel()
		}
		t.clean()
	}()
	defer func() {
		if t.subtests != nil {
			fire(t.subtests.start)
			wait(&t.subtests.running)
		}
	}()
	body(t)
}

// A cleanup may add another, or end its goroutine, and the rest still run.
func (t *T) clean() {
	if next := t.cleanup; next != nil {
		defer t.clean()
		next()
	}
}

func (t *T) Context() context.Context {
	step()
	if t.ctx == nil {
		t.ctx, t.cancel = context.WithCancel(context.Background())
		if t.ended {
			t.cancel()
		}
	}
	return t.ctx
}

func (t *T) Run(_ string, body func(*T)) bool {
	(&T{parent: t}).run(body)
	return unknown
}

func (t *T) Cleanup(action func()) {
	earlier := t.cleanup
	t.cleanup = func() {
		t.cleanup = earlier
		action()
	}
}

func (t *T) Parallel() {
	if t.parent == nil {
		return
	}
	if t.parent.subtests == nil {
		t.parent.subtests = &parallel{start: make(chan bool)}
	}
	all := t.parent.subtests
	t.parent = nil
	t.leave = func() { add(&all.running, -1) }
	add(&all.running, 1)
	detach()
	<-all.start
}

// The compiler has dealt with the arguments.

func (*T) FailNow() { goexit() }
func (*T) Fatal()   { goexit() }
func (*T) Fatalf()  { goexit() }
func (*T) SkipNow() { goexit() }
func (*T) Skip()    { goexit() }
func (*T) Skipf()   { goexit() }
func (*T) Error()   {}
func (*T) Errorf()  {}
func (*T) Log()     {}
func (*T) Logf()    {}
