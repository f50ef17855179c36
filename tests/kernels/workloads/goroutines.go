// Usage: goroutines CPU_MILLISECONDS
// Computes, allocates and reads the clock below main.main > main.outer, each for a third of the
// time. The last two run partly on the thread's own stack.
package main

import (
	"os"
	"strconv"
	"syscall"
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

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func outer(limit time.Duration) {
	for cpuTime() < limit/3 {
		compute()
	}
	for cpuTime() < limit*2/3 {
		allocate()
	}
	for cpuTime() < limit {
		readClock()
	}
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	outer(time.Duration(milliseconds) * time.Millisecond)
}
