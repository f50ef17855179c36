// go_frames SECONDS SHAPE...: spends that long in each shape, most of it on another stack.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var shapes = map[string]func(){
	"compute":   compute,
	"allocate":  allocate,
	"grow":      grow,
	"readClock": readClock,
	"preempted": preempted,
	"panics":    panics,
	"chat":      chat,
}

var (
	sink   int
	kept   []byte
	absent *int
)

//go:noinline
func spin() {
	for i := 0; i < 300000; i++ {
		sink += i
	}
}

//go:noinline
func compute() {
	spin()
}

// Large objects come from the heap itself, which runs on the thread's stack.
//
//go:noinline
func allocate() {
	for i := 0; i < 20; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func recurse(depth int) byte {
	var room [300]byte
	if depth > 0 {
		room[depth] = recurse(depth - 1)
	}
	return room[sink&255]
}

// Each new goroutine outgrows its stack several times.
//
//go:noinline
func grow() {
	done := make(chan byte)
	go func() { done <- recurse(100) }()
	<-done
}

//go:noinline
func readClock() {
	for i := 0; i < 1000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// Stopping the world interrupts the loop with a signal.
//
//go:noinline
func preempted() {
	done := make(chan bool)
	go func() { spin(); done <- true }()
	var stats runtime.MemStats
	for i := 0; i < 10; i++ {
		runtime.Gosched()
		runtime.ReadMemStats(&stats)
	}
	<-done
}

//go:noinline
func fault() {
	sink = *absent
}

//go:noinline
func panics() {
	defer func() {
		recover()
		spin()
	}()
	fault()
}

//go:noinline
func chat() {
	words := make(chan int)
	go func() {
		for i := 0; i < 1000; i++ {
			words <- i
		}
		close(words)
	}()
	for word := range words {
		sink += word
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for _, name := range os.Args[2:] {
		for until := cpuSeconds() + seconds; cpuSeconds() < until; {
			shapes[name]()
		}
	}
}
