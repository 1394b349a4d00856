package log

// The compiler has dealt with the arguments.

func Fatal()   { exit() }
func Fatalf()  { exit() }
func Fatalln() { exit() }
func Panic()   { panic(nil) }
func Panicf()  { panic(nil) }
func Panicln() { panic(nil) }

type Logger struct{}

func New(to any, _ string, _ int) *Logger {
	unknown(to)
	return new(Logger)
}

func Default() *Logger { return new(Logger) }

func (*Logger) Fatal()   { exit() }
func (*Logger) Fatalf()  { exit() }
func (*Logger) Fatalln() { exit() }
func (*Logger) Panic()   { panic(nil) }
func (*Logger) Panicf()  { panic(nil) }
func (*Logger) Panicln() { panic(nil) }
