// Command drover runs the shell commands and terminals of AI agents, and does not lose them.
package main

import (
	"os"

	"github.com/drover/drover/internal/cli"
	_ "github.com/drover/drover/internal/entry"
)

func main() {
	os.Exit(cli.Main(os.Args))
}
