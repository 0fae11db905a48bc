// Runs the checks of `go vet` on types read from source. `go vet` itself would first compile all of
// client-go, which takes minutes on a new machine.
package main

import (
	"golang.org/x/tools/go/analysis/multichecker"
	"golang.org/x/tools/go/analysis/suite/vet"
)

func main() {
	multichecker.Main(vet.Suite...)
}
