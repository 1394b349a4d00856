// Like testify's other checks, these are taken not to end the test.

func panics(action func()) (did bool) {
	defer func() { did = recover() != nil }()
	action()
	return
}

func Panics(_ any, action func(), _ ...any) bool             { return panics(action) }
func NotPanics(_ any, action func(), _ ...any) bool          { return !panics(action) }
func PanicsWithValue(_, _ any, action func(), _ ...any) bool { return panics(action) && unknown }
func PanicsWithError(_, _ any, action func(), _ ...any) bool { return panics(action) && unknown }
