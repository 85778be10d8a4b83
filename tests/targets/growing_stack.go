// Recurses until Go has to move its stack, which it cannot do past a rewritten return address.
package main

import "fmt"

//go:noinline
func descend(depth int) int {
	var room [64]int
	if depth == 0 {
		return 0
	}
	room[depth%64] = descend(depth-1) + 1
	return room[depth%64]
}

func main() {
	fmt.Println("depth", descend(1000))
}
