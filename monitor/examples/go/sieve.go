// Prints primes for ever, with one more goroutine and one more channel for each.
package main

import "fmt"

func count(out chan<- int) {
	for n := 2; ; n++ {
		out <- n
	}
}

func strike(prime int, in <-chan int, out chan<- int) {
	for {
		if n := <-in; n%prime != 0 {
			out <- n
		}
	}
}

func main() {
	numbers := make(chan int)
	go count(numbers)
	for {
		prime := <-numbers
		fmt.Println(prime)
		rest := make(chan int)
		go strike(prime, numbers, rest)
		numbers = rest
	}
}
