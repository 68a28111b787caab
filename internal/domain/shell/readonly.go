package shell

import (
	"regexp"
	"slices"
	"strings"
)

// The options that are allowed in a read-only command. None of them writes, runs a program, follows links, or reads a
// file that it names.
var (
	grepOptions = allow(`-E -F -G -P -H -I -L -a -b -c -h -i -l -n -o -q -r -s -v -w -x -A= -B= -C= -e= -m= -NUMBER --color --count
		--exclude= --exclude-dir= --extended-regexp --files-with-matches --fixed-strings --ignore-case --include= --invert-match
		--line-number --max-count= --only-matching --quiet --recursive --word-regexp`)
	rgOptions = allow(`-F -H -I -N -P -S -U -a -c -i -l -n -o -q -s -u -v -w -x -A= -B= -C= -M= -T= -e= -g= -m= -t= --color= --context=
		--count --files --files-with-matches --fixed-strings --glob= --heading --hidden --ignore-case --json --line-number
		--max-count= --max-depth= --multiline --no-heading --no-ignore --only-matching --smart-case --sort= --type= --word-regexp`)
	sortOptions = allow(`-V -b -d -f -g -h -n -r -s -u -k= -t= --numeric-sort --reverse --unique`)
	uniqOptions = allow(`-c -d -i -u --count`)
	diffOptions = allow(`-B -N -b -i -q -r -u -w -y -U= --brief --color --recursive --unified`)
	duOptions   = allow(`-a -c -h -k -m -s -d= --max-depth=`)
	sedOptions  = allow(`-n`)

	gitHistoryOptions = allow(`-M -b -p -s -u -w -G= -S= -n= -NUMBER --abbrev-commit --all --author= --cached --check --color --date=
		--decorate --diff-filter= --exit-code --first-parent --follow --format --graph --grep= --max-count= --merges --name-only
		--name-status --no-color --no-ext-diff --no-merges --no-patch --numstat --oneline --patch --pretty --quiet --reverse
		--shortstat --since= --staged --stat --summary --unified --until= --word-diff`)
	gitOptions = map[string]options{
		"status":    allow(`-b -s -u --branch --ignored --porcelain --short --untracked-files`),
		"log":       gitHistoryOptions,
		"show":      gitHistoryOptions,
		"diff":      gitHistoryOptions,
		"blame":     allow(`-e -l -s -w -L= --porcelain`),
		"branch":    allow(`-a -r -v --all --list --remotes --show-current`),
		"ls-files":  allow(`-c -d -m -o -s --cached --exclude-standard --modified --others`),
		"rev-parse": allow(`--abbrev-ref --git-dir --is-inside-work-tree --short --show-toplevel --verify`),
	}

	findOptions = allow(`! ( ) -a -and -empty -false -not -o -or -print -print0 -prune -true -iname= -ipath= -maxdepth= -mindepth=
		-mmin= -mtime= -name= -newer= -path= -regex= -size= -type=`)
)

// filesRead returns the files that a command reads. It returns false unless the command is known to do nothing but read.
func filesRead(program string, arguments []word) (read files, readOnly bool) {
	switch program {
	case ":", "basename", "dirname", "echo", "false", "pwd", "tr", "true", "uname", "whoami":
		return files{}, true
	case "cat", "cut", "head", "ls", "nl", "realpath", "stat", "tail", "wc":
		// No option of these writes or runs anything.
		return files{opened: withOptionValues(arguments)}, true
	case "cd":
		// Without an operand, or with -, the directory comes from a variable and so is unknown.
		return files{opened: arguments}, len(arguments) == 1 && !arguments[0].Glob && !strings.HasPrefix(arguments[0].Text, "-")
	case "which":
		return opens(nil, arguments)
	case "du":
		return opens(duOptions, arguments)
	case "sort":
		return opens(sortOptions, arguments)
	case "diff":
		parsed, ok := diffOptions.parse(arguments)
		return files{opened: parsed.values, searched: parsed.operands}, ok
	case "uniq":
		// A second operand is a file to write. A glob could expand to one, and BSD's uniq reads a later option as one.
		parsed, ok := uniqOptions.parse(arguments)
		readOnly := ok && len(parsed.operands) <= 1 && !hasGlob(parsed.operands) && isLast(parsed.operands, arguments)
		return files{opened: parsed.operands}, readOnly
	case "sed":
		return sedReads(arguments)
	case "grep":
		parsed, ok := grepOptions.parse(arguments)
		return searchReads(parsed, parsed.has("-r", "--recursive")), ok
	case "rg":
		parsed, ok := rgOptions.parse(arguments)
		if parsed.has("--files") {
			return files{opened: parsed.operands}, ok
		}
		return searchReads(parsed, true), ok
	case "find":
		return findReads(arguments)
	case "git":
		return gitReads(arguments)
	default:
		return files{}, false
	}
}

// opens is filesRead for a program that reads its operands. The values of options count as files too, because BSD's
// programs treat everything after the first operand as an operand.
func opens(allowed options, arguments []word) (files, bool) {
	parsed, ok := allowed.parse(arguments)
	return files{opened: slices.Concat(parsed.values, parsed.operands)}, ok
}

func hasGlob(words []word) bool {
	return slices.ContainsFunc(words, func(w word) bool { return w.Glob })
}

// isLast reports whether no option follows the operands.
func isLast(operands, arguments []word) bool {
	return slices.Equal(operands, arguments[len(arguments)-len(operands):])
}

// searchReads returns the files that grep or rg reads. Their first operand is the pattern, unless -e gives one.
func searchReads(parsed invocation, recursive bool) files {
	operands := parsed.operands
	// A glob in the pattern's place may expand to a pattern and files.
	if len(operands) > 0 && !parsed.has("-e") && !operands[0].Glob {
		operands = operands[1:]
	}
	if !recursive {
		return files{opened: operands}
	}
	if len(operands) == 0 || (!parsed.has("-e") && len(parsed.operands) == 1) {
		operands = append(slices.Clip(operands), word{Text: "."})
	}
	return files{searched: operands}
}

// printLines matches the only kind of sed script that counts as read-only: one that prints lines, as in sed -n 1,80p.
var printLines = regexp.MustCompile(`^(\d+|\$)(,(\d+|\$))?p(; ?\d+(,\d+)?p)*$`)

func sedReads(arguments []word) (files, bool) {
	parsed, ok := sedOptions.parse(arguments)
	if !ok || len(parsed.operands) == 0 || !printLines.MatchString(parsed.operands[0].Text) {
		return files{}, false
	}
	return files{opened: parsed.operands[1:]}, true
}

// findReads is filesRead for find. Its starting points count as opened and not as searched, because find prints only
// names.
func findReads(arguments []word) (read files, readOnly bool) {
	for i := 0; i < len(arguments); i++ {
		switch argument := arguments[i]; {
		case mayExpandToOption(argument):
			return files{}, false
		case slices.Contains(findOptions, argument.Text+"="):
			i++
			if i == len(arguments) || arguments[i].Glob {
				return files{}, false
			}
		case slices.Contains(findOptions, argument.Text):
			continue
		case strings.HasPrefix(argument.Text, "-"):
			return files{}, false
		default:
			read.opened = append(read.opened, argument)
		}
	}
	return read, true
}

func gitReads(arguments []word) (files, bool) {
	if len(arguments) > 0 && arguments[0].Text == "--no-pager" {
		arguments = arguments[1:]
	}
	if len(arguments) == 0 {
		return files{}, false
	}
	subcommand := arguments[0].Text
	allowed, known := gitOptions[subcommand]
	parsed, ok := allowed.parse(arguments[1:])
	switch {
	case !known || !ok:
		return files{}, false
	case subcommand == "branch":
		// With an operand, git branch creates a branch.
		return files{}, len(parsed.operands) == 0
	case subcommand == "diff":
		// Given a path outside the repository, git diff compares any two directories.
		return files{opened: parsed.values, searched: parsed.operands}, true
	default:
		return files{opened: parsed.operands}, true
	}
}
