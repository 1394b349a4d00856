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

// A channel whose timer is running can always be received from. As since Go 1.23, a timer that is
// stopped or reset leaves no old value behind.
type Timer struct {
	C      chan Time
	expiry chan Time
	action func()
}

func After(Duration) <-chan Time {
	c := make(chan Time)
	arm(c)
	return c
}

func NewTimer(d Duration) *Timer {
	c := After(d)
	return &Timer{C: c, expiry: c}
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
	return disarm(t.expiry)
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

func Tick(Duration) <-chan Time {
	c := make(chan Time)
	repeat(c)
	return c
}

func NewTicker(d Duration) *Ticker { return &Ticker{Tick(d)} }

func (t *Ticker) Stop() {
	step(t.C)
	disarm(t.C)
}

func (t *Ticker) Reset(Duration) {
	step(t.C)
	repeat(t.C)
}
