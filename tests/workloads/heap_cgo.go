// Calls malloc from goroutines whose stacks keep growing, shrinking and moving.
package main

/*
#include <stdlib.h>
static void *volatile kept;
__attribute__((noinline)) static void leak(void) { kept = malloc(1 << 20); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync"
)

//go:noinline
func descend(depth int) int {
	var ballast [256]int
	ballast[depth%256] = depth
	if depth == 0 {
		C.leak()
		runtime.GC()
		return 0
	}
	return descend(depth-1) + ballast[depth%256] - depth + 1
}

func main() {
	var group sync.WaitGroup
	totals := make([]int, 4)
	for worker := range totals {
		group.Add(1)
		go func(total *int) {
			defer group.Done()
			for depth := 0; depth < 25; depth++ {
				*total += descend(depth)
			}
		}(&totals[worker])
	}
	group.Wait()
	fmt.Println(totals)
}
