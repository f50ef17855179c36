package main

// // This moves g from its usual place among the thread's variables.
// __thread long scratch[9] = { 1 };
//
// static void spin_in_c(void)
// {
// #ifdef __x86_64__
// 	__asm__ volatile("xor %%r14, %%r14; 1: dec %0; jnz 1b" : "+r"((long){ 50000 })::"r14");
// #else
// 	__asm__ volatile("mov x28, xzr; 1: subs %0, %0, 1; b.ne 1b" : "+r"((long){ 50000 })::"x28");
// #endif
// 	scratch[1]++;
// }
import "C"

func init() { spins = append(spins, func() { C.spin_in_c() }) }
