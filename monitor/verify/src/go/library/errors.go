package errors

type message struct{ text string }

func (m *message) Error() string { return m.text }

func New(text string) error { return &message{text} }

type wrapper struct {
	inner []error
	depth int
}

func (*wrapper) Error() string { return unknown }
func (w *wrapper) level() int  { return w.depth }

type one struct{ wrapper }
type many struct{ wrapper }

func (w *one) Unwrap() error    { return w.inner[0] }
func (w *many) Unwrap() []error { return w.inner }

// A loop may wrap an error again and again, so a long chain becomes unknown.
func wrap(inner []error, isList bool) error {
	w := wrapper{inner: inner}
	for _, err := range inner {
		if known(err) {
			if below, ok := err.(interface{ level() int }); ok {
				w.depth = max(w.depth, below.level()+1)
			}
		}
	}
	if w.depth > 3 {
		unknown(inner)
		return nonnil
	} else if isList {
		return &many{w}
	}
	return &one{w}
}

// What fmt.Errorf gives, for the arguments that have %w.
func errorf(inner []error) error {
	if len(inner) == 0 {
		return New(unknown)
	}
	return wrap(inner, len(inner) > 1)
}

func Join(all ...error) error {
	if !known(all) {
		return unknown
	}
	var inner []error
	for _, err := range all {
		if err != nil {
			inner = append(inner, err)
		}
	}
	if inner == nil {
		return nil
	}
	return wrap(inner, true)
}

func Unwrap(err error) error {
	if !known(err) {
		return unknown
	} else if w, ok := err.(interface{ Unwrap() error }); ok {
		return w.Unwrap()
	}
	return nil
}

func Is(err, target error) bool {
	if !known(err) {
		return err == target
	} else if err == nil {
		return known(target) && target == nil
	} else if known(target) && err == target {
		return true
	}
	if own, ok := err.(interface{ Is(error) bool }); ok && own.Is(target) {
		return true
	}
	switch w := err.(type) {
	case interface{ Unwrap() error }:
		return Is(w.Unwrap(), target)
	case interface{ Unwrap() []error }:
		for _, inner := range w.Unwrap() {
			if Is(inner, target) {
				return true
			}
		}
	}
	return !known(target) && unknown
}
