package time

type Duration int64

const (
	Nanosecond  Duration = 1
	Microsecond          = 1000 * Nanosecond
	Millisecond          = 1000 * Microsecond
	Second               = 1000 * Millisecond
	Minute               = 60 * Second
	Hour                 = 60 * Minute
)

// A channel whose timer is running can always be received from.
type Timer struct {
	C      chan Time
	expiry chan Time
	action func()
}

func channel() chan Time {
	if stale {
		return make(chan Time, 1)
	}
	return make(chan Time)
}

// Stops the timer of c, and says whether it had yet to fire. Before Go 1.23 one that has fired
// leaves its tick behind.
func stop(c chan Time) bool {
	running := disarm(c)
	if stale && running && either() {
		select {
		case c <- unknown:
		default:
		}
		return false
	}
	return running
}

func After(Duration) <-chan Time {
	c := channel()
	arm(c)
	return c
}

func NewTimer(d Duration) *Timer {
	c := After(d)
	return &Timer{C: c}
}

func AfterFunc(d Duration, action func()) *Timer {
	t := &Timer{action: action}
	t.start()
	return t
}

func (t *Timer) start() {
	expiry, action := After(0), t.action
	t.expiry = expiry
	timer := func() {
		expire(expiry)
		action()
	}
	go timer()
}

func (t *Timer) Stop() bool {
	step()
	if t.action != nil {
		return disarm(t.expiry)
	}
	return stop(t.C)
}

func (t *Timer) Reset(Duration) bool {
	running := t.Stop()
	if t.action != nil {
		t.start()
	} else {
		arm(t.C)
	}
	return running
}

type Ticker struct{ C chan Time }

func positive(d Duration) bool { return !known(d) || d > 0 }

func Tick(d Duration) <-chan Time {
	if !positive(d) {
		return nil
	}
	return NewTicker(d).C
}

func NewTicker(d Duration) *Ticker {
	t := &Ticker{channel()}
	t.start(d)
	return t
}

func (t *Ticker) start(d Duration) {
	if !positive(d) {
		panic("the interval is not positive")
	}
	repeat(t.C)
}

func (t *Ticker) Stop() {
	step(t.C)
	stop(t.C)
}

func (t *Ticker) Reset(d Duration) {
	step(t.C)
	t.start(d)
}
