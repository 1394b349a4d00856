package sync

type Locker interface {
	Lock()
	Unlock()
}

type Mutex struct{ word mutex }

func (m *Mutex) Lock()         { lock(&m.word) }
func (m *Mutex) Unlock()       { unlock(&m.word) }
func (m *Mutex) TryLock() bool { return trylock(&m.word) }

type RWMutex struct{ word rwmutex }

func (m *RWMutex) Lock()           { lock(&m.word) }
func (m *RWMutex) Unlock()         { unlock(&m.word) }
func (m *RWMutex) TryLock() bool   { return trylock(&m.word) }
func (m *RWMutex) RLock()          { rlock(&m.word) }
func (m *RWMutex) RUnlock()        { runlock(&m.word) }
func (m *RWMutex) TryRLock() bool  { return tryrlock(&m.word) }
func (m *RWMutex) RLocker() Locker { return reader{m} }

type reader struct{ of *RWMutex }

func (r reader) Lock()   { r.of.RLock() }
func (r reader) Unlock() { r.of.RUnlock() }

type WaitGroup struct{ count waitgroup }

func (g *WaitGroup) Add(delta int) { add(&g.count, delta) }
func (g *WaitGroup) Done()         { add(&g.count, -1) }
func (g *WaitGroup) Wait()         { wait(&g.count) }

func (g *WaitGroup) Go(task func()) {
	g.Add(1)
	go func() {
		defer g.Done()
		task()
	}()
}

type Once struct {
	word mutex
	done bool
}

func (o *Once) Do(action func()) {
	lock(&o.word)
	defer unlock(&o.word)
	if !o.done {
		o.done = true
		action()
	}
}

// If the action does not return, every later call panics.
func OnceFunc(action func()) func() {
	once, returned := new(Once), false
	first := func() {
		action()
		returned = true
	}
	return func() {
		if once.Do(first); !returned {
			panic(unknown)
		}
	}
}

func OnceValue[T any](compute func() T) func() T {
	var kept T
	action := OnceFunc(func() { kept = compute() })
	return func() T {
		action()
		return kept
	}
}

func OnceValues[A, B any](compute func() (A, B)) func() (A, B) {
	var a A
	var b B
	action := OnceFunc(func() { a, b = compute() })
	return func() (A, B) {
		action()
		return a, b
	}
}

// Each waiter has a channel of its own, which is closed to wake it.
type Cond struct {
	L     Locker
	queue []chan bool
}

func NewCond(l Locker) *Cond { return &Cond{L: l} }

func (c *Cond) Wait() {
	woken := make(chan bool)
	step()
	c.queue = append(c.queue, woken)
	c.L.Unlock()
	<-woken
	c.L.Lock()
}

func (c *Cond) Signal() {
	step()
	if len(c.queue) > 0 {
		fire(c.queue[0])
		c.queue = append([]chan bool(nil), c.queue[1:]...)
	}
}

func (c *Cond) Broadcast() {
	step()
	for _, woken := range c.queue {
		fire(woken)
	}
	c.queue = nil
}

// A pool may drop what it is given, or hand it out again.
type Pool struct {
	New  func() any
	free []any
}

func (p *Pool) Put(item any) {
	step(p)
	p.free = append(p.free, item)
}

func (p *Pool) Get() any {
	for step(p); len(p.free) > 0; step(p) {
		item := p.free[0]
		p.free = append([]any(nil), p.free[1:]...)
		if either() && item != nil {
			return item
		}
	}
	if p.New == nil {
		return nil
	}
	return p.New()
}

type Map struct{ entries map[any]any }

func (m *Map) open() map[any]any {
	step()
	if m.entries == nil {
		m.entries = map[any]any{}
	}
	return m.entries
}

func (m *Map) Store(key, value any) { m.open()[key] = value }
func (m *Map) Delete(key any)       { delete(m.open(), key) }
func (m *Map) Clear()               { clear(m.open()) }

func (m *Map) Load(key any) (any, bool) {
	value, found := m.open()[key]
	return value, found
}

func (m *Map) LoadOrStore(key, value any) (any, bool) {
	if old, found := m.Load(key); found {
		return old, true
	}
	m.entries[key] = value
	return value, false
}

func (m *Map) LoadAndDelete(key any) (any, bool) {
	old, found := m.Load(key)
	delete(m.entries, key)
	return old, found
}

func (m *Map) Swap(key, value any) (any, bool) {
	old, found := m.Load(key)
	m.entries[key] = value
	return old, found
}

func (m *Map) CompareAndSwap(key, old, value any) bool {
	if held, found := m.Load(key); !found || held != old {
		return false
	}
	m.entries[key] = value
	return true
}

func (m *Map) CompareAndDelete(key, old any) bool {
	if held, found := m.Load(key); !found || held != old {
		return false
	}
	delete(m.entries, key)
	return true
}

func (m *Map) Range(visit func(key, value any) bool) {
	for key, value := range m.open() {
		if !visit(key, value) {
			return
		}
	}
}
