// Waits in system calls, from goroutines whose stacks keep growing and so keep moving.
package main

import (
	"fmt"
	"syscall"
	"time"
)

//go:noinline
func blockedRead(fd int) {
	syscall.Read(fd, make([]byte, 1))
}

//go:noinline
func nap() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 2e6}, nil)
}

//go:noinline
func descend(depth int) int {
	var padding [256]int
	padding[depth] = depth
	if depth%20 == 0 {
		nap()
	}
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + padding[depth]
}

func main() {
	ends := make([]int, 2)
	syscall.Pipe(ends)
	go blockedRead(ends[0])
	sums := make(chan int)
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		go func() { sums <- descend(20) }()
		if <-sums != 210 {
			panic("a stack was damaged")
		}
	}
	fmt.Println("ok")
}
