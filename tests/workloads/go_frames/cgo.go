package main

// #cgo CFLAGS: -O2 -fomit-frame-pointer
// void c_outer(void);
// void c_calls_back(int depth);
// void c_starts_thread(void);
import "C"

func init() {
	shapes["callC"] = callC
	shapes["callBack"] = callBack
	shapes["foreignThread"] = foreignThread
}

//go:noinline
func callC() {
	C.c_outer()
}

//go:noinline
func callBack() {
	C.c_calls_back(1)
}

//go:noinline
func foreignThread() {
	C.c_starts_thread()
}

//export calledBack
//go:noinline
func calledBack(depth C.int) {
	if depth > 0 {
		C.c_calls_back(depth - 1)
	} else {
		spin()
		C.c_outer()
	}
}
