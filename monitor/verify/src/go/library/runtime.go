package runtime

const GOOS, GOARCH, Compiler = "linux", "amd64", "gc"

func Goexit()            { goexit() }
func KeepAlive(any)      {}
func NumCPU() int        { return processors() }
func GOMAXPROCS(int) int { return processors() }
