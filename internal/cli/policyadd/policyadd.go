// Package policyadd adds imported entries to the user's policy file, and exactly those entries to the policy in force. It
// never changes an entry that is there, and never applies the file's other edits.
//
// A command calls AddFlags, and then Open. It builds its entries beside the two policies that the Target has read, and
// passes them to Add. policyadd.go reads the policies, add.go writes them, and result.go reports what happened.
package policyadd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// fileInFolder is the file that gets the entries if -f names a folder.
	fileInFolder = "imported.yaml"
	emptyPolicy  = "version: 1\n"
)

// Options has the values of the flags that all imports share.
type Options struct {
	// Owner is the owner_team of what is imported.
	Owner           string
	DryRun, NoApply bool
	paths           []string
	approver        string
}

// AddFlags adds -f, --owner, --approver, --dry-run and --no-apply to a command.
func AddFlags(command *cobra.Command) *Options {
	o := new(Options)
	flags := command.Flags()
	flags.StringArrayVarP(&o.paths, "file", "f", []string{"policy.yaml"},
		"`PATH` of the policy file to add to, or of a folder, in which that is "+fileInFolder+"; repeat it for the policy's other files")
	flags.StringVar(&o.Owner, "owner", "unassigned", "`TEAM` that is responsible for what is imported")
	flags.StringVar(&o.approver, "approver", "",
		"`USER` who approves calls, if the policy has no default approval policy (default your login name)")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show what would be added, and change nothing")
	flags.BoolVar(&o.NoApply, "no-apply", false, "write the files, and leave the policy in force as it is")
	return o
}

// Target is the pair of policies that entries are added to.
type Target struct {
	// Path is the file that gets the entries.
	Path string
	// File is the policy in the user's files. It is empty if there are none yet.
	File *policy.Document
	// InForce is the policy in force. It is empty if Remit cannot be reached, and with --no-apply.
	InForce *policy.Document
	// Remit is nil in those cases.
	Remit *client.Client

	options *Options
	// onDisk is what the file at Path held when it was read, and others are the policy's other files.
	onDisk []byte
	others []api.PolicyFile
	// applied is the answer that InForce was read from.
	applied *api.Policy
	// unreachable says why Remit is nil, unless that is because of --no-apply.
	unreachable error
}

// Open reads the user's policy, which must be valid or missing, and the policy in force if Remit is running.
func (o *Options) Open(ctx context.Context) (*Target, error) {
	t := &Target{Path: o.paths[0], options: o, InForce: new(policy.Document)}
	if slices.Contains(o.paths, "-") {
		return nil, errors.New("-f must name a file, because the entries are written to it")
	}
	if err := t.readFiles(); err != nil {
		return nil, err
	}
	if o.NoApply {
		return t, nil
	}
	t.Remit, t.unreachable = cmdutil.Connect()
	if t.unreachable == nil {
		t.unreachable = t.readInForce(ctx)
	}
	if _, refused := errors.AsType[*api.Problem](t.unreachable); refused {
		return nil, fmt.Errorf("the policy in force cannot be read, so nothing was imported; --no-apply does without it: %w", t.unreachable)
	}
	if t.unreachable != nil {
		t.Remit = nil
	}
	return t, nil
}

func (t *Target) readFiles() error {
	others := slices.Clone(t.options.paths[1:])
	if entries, err := os.ReadDir(t.Path); err == nil {
		if len(entries) > 0 {
			others = append(others, t.Path)
		}
		t.Path = filepath.Join(t.Path, fileInFolder)
	}
	var err error
	t.onDisk, err = readIfPresent(t.Path)
	if err != nil {
		return err
	}
	if len(others) > 0 {
		loaded, err := cmdutil.AddPolicyFlag(new(cobra.Command), "").Load(others...)
		if err != nil {
			return err
		}
		t.others = slices.DeleteFunc(loaded.Policy, func(file api.PolicyFile) bool { return isSameFile(file.Name, t.Path) })
	}
	source, err := withVersion(t.onDisk, len(t.others) > 0)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Path, err)
	}
	t.File, err = t.check(source)
	if err != nil {
		return fmt.Errorf("nothing was imported; mend the policy first, or name its other files with further -f flags: %w", err)
	}
	return nil
}

func readIfPresent(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// check reads the whole policy, with the given content in the file at Path.
func (t *Target) check(content []byte) (*policy.Document, error) {
	files := cmdutil.PolicyFiles{Policy: append(slices.Clone(t.others), api.PolicyFile{Name: t.Path, Content: content})}
	file, err := files.Check()
	if err != nil {
		return nil, err
	}
	return file.Document, nil
}

func (t *Target) readInForce(ctx context.Context) error {
	applied, err := t.Remit.Policy(ctx)
	if err != nil {
		return err
	}
	t.applied = applied
	t.InForce = new(policy.Document)
	if applied.RegistryVersion == 0 {
		applied.Policy = []byte(emptyPolicy)
		return nil
	}
	return json.Unmarshal(applied.Policy, t.InForce)
}

// approverName returns the person who approves calls in a policy that has no default approval policy.
func (o *Options) approverName() string { return cmp.Or(o.approver, DefaultApprover()) }

// DefaultApprover returns the approver of a new default approval policy: the user who runs the command.
func DefaultApprover() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "on-call"
}
