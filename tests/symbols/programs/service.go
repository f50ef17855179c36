// Spends its time in calls that the compiler inlines, for as many seconds as its argument says.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

type mixer struct{ state uint64 }

func (m *mixer) step() {
	m.state = (m.state*6364136223846793005 + 1) / (m.state&7 + 1)
}

func (m *mixer) twice() {
	m.step()
	m.step()
}

// Too large to be inlined, unless a profile says that the call is hot.
func churn(m *mixer, rounds int) {
	for i := 0; i < rounds; i++ {
		m.twice()
		m.twice()
		if m.state == 1 {
			m.twice()
		}
	}
}

//go:noinline
func serve(m *mixer) {
	for i := 0; i < 1000; i++ {
		churn(m, 100)
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	m := &mixer{}
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		serve(m)
	}
	fmt.Println(m.state)
}
