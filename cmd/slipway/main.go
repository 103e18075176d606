// Command slipway takes a team from bare Linux machines to applications that follow Git.
package main

import (
	"os"

	"slipway.dev/slipway/internal/cli"
	"slipway.dev/slipway/internal/worker"
)

func main() {
	worker.MaybeServe()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
