// A library for C, whose one function faults.
package main

import "C"

var none *C.int

//export Visit
func Visit() C.int { return *none }

func main() {}
