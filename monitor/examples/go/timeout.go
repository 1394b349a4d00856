// A request with a timeout. If the timeout wins, nobody is left to take the reply.
package main

import (
	"fmt"
	"time"
)

func fetch(query string) string {
	reply := make(chan string) // With a capacity of 1 the program is live.
	go func() {
		reply <- "an answer to " + query
	}()
	select {
	case answer := <-reply:
		return answer
	case <-time.After(time.Second):
		return "too slow"
	}
}

func main() {
	fmt.Println(fetch("a question"))
}
