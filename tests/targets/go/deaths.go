// The ways for a Go program to end. The argument picks one.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

type cart struct {
	name  string
	items []int
}

type priced interface{ price(index int) int }
type code int

func (c cart) item(index int) int { return c.items[index] }

func (c cart) price(index int) int { return 2 * c.item(index) }

//go:noinline
func total(p priced, count int) int { return p.price(count) }

func (c *cart) size() int { return len(c.items) }

//go:noinline
func count(c *cart) int { return c.size() + 1 }

//go:noinline
func each[T any](values []T, visit func(T)) {
	for _, value := range values {
		visit(value)
	}
}

//go:noinline
func fail(value any) { panic(value) }

//go:noinline
func divide(a, b int) int { return a / b }

//go:noinline
func descend(depth int) int { return descend(depth+1) + 1 }

//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + 1
}

//go:noinline
func recovering(action func()) {
	defer func() { _ = recover() }()
	action()
}

//go:noinline
func sleeper(ready chan bool) {
	runtime.LockOSThread()
	ready <- true
	syscall.Nanosleep(&syscall.Timespec{Sec: 1000}, nil)
}

func writeMap(shared map[int]int) {
	for i := 0; ; i++ {
		shared[i&1023] = i
	}
}

var none *cart
var kept []byte

func main() {
	switch os.Args[1] {
	case "nil":
		count(none)
	case "index":
		total(&cart{items: []int{1, 2, 3}}, 5)
	case "generic":
		each([]*cart{none}, func(c *cart) { count(c) })
	case "goroutine":
		go count(none)
		time.Sleep(time.Hour)
	case "threads":
		ready := make(chan bool)
		go sleeper(ready)
		<-ready
		time.Sleep(100 * time.Millisecond)
		count(none)
	case "string":
		fail("out of " + os.Args[1])
	case "constant":
		fail("no stock")
	case "error":
		fail(fmt.Errorf("order %d: %w", 7, errors.New("no stock")))
	case "number":
		fail(code(-len(os.Args)))
	case "struct":
		fail(cart{})
	case "again":
		defer func() { fail(fmt.Sprint("while handling ", recover())) }()
		fail("first")
	case "raised-again":
		defer func() { panic(recover()) }()
		count(none)
	case "replaced":
		defer func() { fail(fmt.Sprintf("after a %T", recover())) }()
		count(none)
	case "deferred":
		// This moves the goroutine's stack, and may move it to another thread.
		defer func() { grow(200); time.Sleep(time.Millisecond) }()
		count(none)
	case "divide":
		divide(1, len(os.Args)-2)
	case "wild":
		count((*cart)(unsafe.Pointer(uintptr(0x1234567000))))
	case "nil-call":
		each([]int{1}, nil)
	case "overflow":
		debug.SetMaxStack(1 << 20)
		descend(0)
	case "unlock":
		new(sync.Mutex).Unlock()
	case "deadlock":
		<-make(chan bool)
	case "map":
		shared := map[int]int{}
		go writeMap(shared)
		writeMap(shared)
	case "memory":
		kept = make([]byte, 1<<46)
	case "wait":
		fmt.Println("ready", os.Getpid())
		time.Sleep(time.Hour)
	case "recovered":
		recovering(func() { fail("no stock") })
		recovering(func() { count(none) })
		os.Exit(2)
	case "exit":
		os.Exit(2)
	case "recovered-then-panic":
		recovering(func() { count(none) })
		fail("no stock")
	}
}
