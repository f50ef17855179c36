// Usage: goroutines MILLISECONDS
// Computes, allocates and reads the clock below main.main > main.outer. The last two run partly
// on the thread's own stack.
package main

import (
	"os"
	"strconv"
	"time"
)

var sink []byte

//go:noinline
func compute() (sum int) {
	for i := 0; i < 200000; i++ {
		sum += i * i
	}
	return sum
}

// Large objects are allocated through runtime.systemstack.
//
//go:noinline
func allocate() {
	for i := 0; i < 10; i++ {
		sink = make([]byte, 40000)
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 200; i++ {
		time.Now()
	}
}

//go:noinline
func outer(end time.Time) {
	for time.Now().Before(end) {
		compute()
		allocate()
		readClock()
	}
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	outer(time.Now().Add(time.Duration(milliseconds) * time.Millisecond))
}
