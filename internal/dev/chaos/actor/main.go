// Actor is the program that the chaos test starts, in each of its roles.
package main

import (
	"log"
	"os"

	"github.com/nijn/nijn/internal/dev/chaos"
)

func main() {
	if err := chaos.Act(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
