package shell

import (
	"path"
	"slices"
	"strings"
)

// builtins lists the shell builtins that can run text as code, assign to a variable, or change what a later command
// means. It includes printf and test, whose option -v evaluates an array index.
var builtins = strings.Fields(`. [ alias autoload bg bind builtin caller command compgen complete compopt coproc declare
	disown emulate enable eval exec export fc fg getopts hash history jobs let local mapfile nocorrect noglob popd print printf
	pushd read readarray readonly repeat set setopt shopt source test trap typeset ulimit umask unalias unset unsetopt wait zmodload`)

// wrappers lists programs whose purpose is to run another program or a script.
var wrappers = strings.Fields(`ash bash busybox csh dash fish ksh mksh pwsh rbash sh tcsh zsh
	caffeinate chroot chrt doas env flock ionice ltrace nice nohup nsenter parallel pkexec runuser script setarch setpriv setsid
	sg ssh stdbuf strace su sudo systemd-run taskset time timeout unshare watch xargs`)

var findActionsThatRun = []string{"-exec", "-execdir", "-ok", "-okdir"}

// runsOtherCode reports whether a command is known to run code other than its own program. No list of such commands can
// be complete, so a policy's rule must name the programs that it allows.
func runsOtherCode(command Command) bool {
	name := strings.ToLower(path.Base(command.Program))
	if name == "find" {
		return slices.ContainsFunc(command.Arguments, func(argument string) bool { return slices.Contains(findActionsThatRun, argument) })
	}
	return slices.Contains(builtins, name) || slices.Contains(wrappers, name)
}
