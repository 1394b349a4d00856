// Two transfers lock the same accounts in opposite orders.
package main

import "sync"

type account struct {
	mu      sync.Mutex
	balance int
}

func transfer(from, to *account, amount int, done *sync.WaitGroup) {
	defer done.Done()
	from.mu.Lock()
	defer from.mu.Unlock()
	to.mu.Lock()
	defer to.mu.Unlock()
	from.balance -= amount
	to.balance += amount
}

func main() {
	var savings, current account
	var done sync.WaitGroup
	done.Add(2)
	go transfer(&savings, &current, 10, &done)
	go transfer(&current, &savings, 20, &done)
	done.Wait()
}
