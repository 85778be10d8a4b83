// Uses CPU time in its own code, in the allocator and in growing stacks.
package main

var kept []*int

//go:noinline
func churn(state uint64) uint64 {
	for i := 0; i < 500000; i++ {
		state = state*6364136223846793005 + 1
	}
	return state
}

func mix(state uint64) uint64 { return churn(state) ^ state }

//go:noinline
func allocate() {
	for i := 0; i < 50; i++ {
		kept = make([]*int, 8000)
	}
}

//go:noinline
func deepen(depth int) int {
	if depth == 0 {
		return 0
	}
	return deepen(depth-1) + 1
}

//go:noinline
func middle(state uint64) uint64 {
	allocate()
	return mix(state) + 1
}

//go:noinline
func outer(state uint64) uint64 { return middle(state) + 2 }

func main() {
	state, done := uint64(1), make(chan int)
	for i := 0; i < 300; i++ {
		state = outer(state)
		for j := 0; j < 20; j++ {
			go func() { done <- deepen(300) }()
			<-done
		}
	}
}
