// Uses CPU time three calls deep.
package main

//go:noinline
func churn(state uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		state = state*6364136223846793005 + 1
	}
	return state
}

//go:noinline
func middle(state uint64) uint64 { return churn(state) + 1 }

//go:noinline
func outer(state uint64) uint64 { return middle(state) + 2 }

func main() {
	state := uint64(1)
	for i := 0; i < 300; i++ {
		state = outer(state)
	}
}
