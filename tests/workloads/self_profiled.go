// Usage: self_profiled FOLDER. Saves profiles from Go's own runtime there.
package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"sort"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte
var sink int

func mix(n int) int { return n*31 ^ n>>3 }

func fibonacci(n int) int {
	if n < 2 {
		return mix(n)
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func shuffle() {
	numbers := make([]int, 20000)
	for i := range numbers {
		numbers[i] = mix(i * i)
	}
	sort.Ints(numbers)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

func burn(job string, work func()) {
	pprof.Do(context.Background(), pprof.Labels("job", job), func(context.Context) {
		for end := cpuTime() + 300*time.Millisecond; cpuTime() < end; {
			work()
		}
	})
}

func contend() {
	var lock sync.Mutex
	for i := 0; i < 5; i++ {
		lock.Lock()
		time.AfterFunc(2*time.Millisecond, lock.Unlock)
	}
}

func create(name string) *os.File {
	file, err := os.Create(filepath.Join(os.Args[1], name+".pb.gz"))
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	pprof.StartCPUProfile(create("cpu"))
	burn("recurse", func() { sink += fibonacci(25) })
	burn("shuffle", shuffle)
	pprof.StopCPUProfile()
	for i := 0; i < 200; i++ {
		kept = append(kept, make([]byte, 1<<16))
	}
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "block", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
