// server SECONDS [EXTRA_LABELS]: as ../server.c, with pprof.Do. Requests move between threads.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"unsafe"
)

const (
	workers     = 4
	bits        = 6
	slice       = 0.001
	threadClock = 3
)

var (
	kinds = []string{"cheap", "medium", "costly"}
	costs = []float64{0.002, 0.004, 0.008}
	// With cgo, half of the work is done in C.
	spins = []func(){spinInGo}
)

func threadSeconds() float64 {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, threadClock, uintptr(unsafe.Pointer(&now)), 0)
	return float64(now.Nano()) / 1e9
}

//go:noinline
func spinInGo() {
	for i := 0; i < 50000; i++ {
	}
}

//go:noinline
func work(cost float64) (spent float64) {
	for turn := 0; spent < cost; turn++ {
		runtime.LockOSThread()
		began := threadSeconds()
		for threadSeconds() < began+slice {
			spins[turn%len(spins)]()
		}
		spent += threadSeconds() - began
		runtime.UnlockOSThread()
		runtime.Gosched()
	}
	return spent
}

//go:noinline
func zero(number, left int, cost float64) float64 { return descend(number, left, cost) }

//go:noinline
func one(number, left int, cost float64) float64 { return descend(number, left, cost) }

func descend(number, left int, cost float64) float64 {
	if left == 0 {
		return work(cost)
	}
	if number%2 == 1 {
		return one(number/2, left-1, cost)
	}
	return zero(number/2, left-1, cost)
}

//go:noinline
func between_requests() { work(slice / 2) }

func serve(number, extra int) (spent float64) {
	kind := number % 3
	labels := []string{
		"trace_id", fmt.Sprintf("ABABABABABABABAB%016X", number),
		"span_id", fmt.Sprintf("%016x", number),
		"http.route", kinds[kind],
		"user", strconv.Itoa(number),
	}
	for i := 0; i < extra; i++ {
		labels = append(labels, fmt.Sprint("extra", i), "some value")
	}
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) {
		spent = descend(number, bits, costs[kind])
	})
	return spent
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	extra := 0
	if len(os.Args) > 2 {
		extra, _ = strconv.Atoi(os.Args[2])
	}
	spent := make([]float64, int(seconds/0.006))
	requests := make(chan int)
	var pool sync.WaitGroup
	for i := 0; i < workers; i++ {
		pool.Add(1)
		go func() {
			defer pool.Done()
			for number := range requests {
				spent[number] = serve(number, extra)
				between_requests()
			}
		}()
	}
	for number := 1; number < len(spent); number++ {
		requests <- number
	}
	close(requests)
	pool.Wait()
	for number := 1; number < len(spent); number++ {
		fmt.Println(number, kinds[number%3], spent[number])
	}
}
