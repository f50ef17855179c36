package main

/*
static inline __attribute__((always_inline)) int triple(int value) {
	volatile int product = value * 3;
	return product;
}
__attribute__((noinline)) int in_c(int value) { return triple(value) + 1; }
*/
import "C"

import "os"

//go:noinline
func viaGo(value int) int { return int(C.in_c(C.int(value))) }

func main() { os.Exit(viaGo(len(os.Args))) }
