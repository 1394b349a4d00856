package singleflight

type Group struct{ flights map[string]*flight }

type Result struct {
	Val    any
	Err    error
	Shared bool
}

type flight struct {
	Result
	key    string
	landed chan bool
}

// The flight for key, and whether the caller must fly it.
func (g *Group) join(key string) (*flight, bool) {
	step()
	if f, found := g.flights[key]; found {
		f.Shared = true
		return f, false
	} else if g.flights == nil {
		g.flights = map[string]*flight{}
	}
	f := &flight{key: key, landed: make(chan bool)}
	g.flights[key] = f
	return f, true
}

func (g *Group) await(f *flight, leads bool, work func() (any, error)) Result {
	if !leads {
		<-f.landed
		return f.Result
	}
	defer fire(f.landed)
	defer func() {
		if g.flights[f.key] == f {
			delete(g.flights, f.key)
		}
	}()
	f.Val, f.Err = work()
	step()
	return f.Result
}

func (g *Group) Do(key string, work func() (any, error)) (any, error, bool) {
	f, leads := g.join(key)
	result := g.await(f, leads, work)
	return result.Val, result.Err, result.Shared
}

func (g *Group) DoChan(key string, work func() (any, error)) <-chan Result {
	f, leads := g.join(key)
	answer := make(chan Result, 1)
	call := func() { answer <- g.await(f, leads, work) }
	go call()
	return answer
}

func (g *Group) Forget(key string) {
	step()
	delete(g.flights, key)
}
