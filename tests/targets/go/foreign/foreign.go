// Go that calls C, which calls Go, which calls C. The argument says what the innermost does.
package main

/*
void relay(int depth, int how);
*/
import "C"

import (
	"os"
	"time"
)

const (
	faultInC = iota
	faultInGo
	abortInC
	spinInC
	spinInGo
)

var none *int

//go:noinline
func grow(depth int) int {
	var room [512]int
	if depth == 0 {
		return room[len(os.Args)]
	}
	room[depth] = depth
	return grow(depth-1) + room[len(os.Args)]
}

//go:noinline
func spin() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
	}
}

//export visit
func visit(depth, how C.int) {
	// This moves the goroutine's stack, with C frames in the middle of it.
	grow(8)
	switch how {
	case faultInGo:
		*none = 1
	case spinInGo:
		spin()
	default:
		C.relay(depth-1, how)
	}
}

//go:noinline
func start(how int) { C.relay(1, C.int(how)) }

func main() {
	start(map[string]int{"c": faultInC, "go": faultInGo, "abort": abortInC, "spin-c": spinInC,
		"spin-go": spinInGo}[os.Args[1]])
}
