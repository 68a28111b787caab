// Command remit is Remit's one binary: the server, and the commands that operate it.
package main

import "github.com/remit-gateway/remit/internal/cli"

func main() { cli.Main() }
