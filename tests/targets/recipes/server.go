// A server that panics at its first request, which is a line on its standard input.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

func price(prices []int, item int) int {
	return prices[item]
}

func main() {
	fmt.Println("waiting")
	request, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	fmt.Println(price([]int{3, 5, 8}, len(request)+4))
}

// A report names the thread unless it is the main one, so stay on that.
func init() {
	runtime.LockOSThread()
}
