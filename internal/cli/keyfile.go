package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// keyFileEffect is what follows from replacing a file, and what further follows if its earlier keys are lost.
type keyFileEffect struct{ always, ifLost string }

var keyFileEffects = map[string]keyFileEffect{
	keyring.SigningFile:     {always: "The next start retires every signing key, which voids earlier permits and tokens."},
	keyring.CheckpointsFile: {"The next start hands the log over to the new key. Give `remit log key` to whoever verifies it.", "The earlier key cannot vouch for the new one."},
	keyring.PayloadsFile:    {"New payloads are sealed under the new key.", "Earlier ones cannot be read any more."},
	keyring.DigestsFile:     {"New digests are made with the new key.", "A retry of an earlier call is refused, and needs a new intent_id."},
}

func keyFileCommand() *cobra.Command {
	choices := strings.Join(keyring.Files(), ", ")
	replace := &cobra.Command{
		Use: "replace FILE...", Short: "Put a new key into files of the keys folder, while Remit is stopped", ValidArgs: keyring.Files(),
		Long: "Put a new key into any of " + choices + ", while Remit is stopped.\nEach file keeps its earlier keys, to read what they have sealed.",
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(keyring.Files(), name) }) {
				return fmt.Errorf("name one or more of %s; to replace any other key file, delete it and restart", choices)
			}
			return nil
		},
	}
	lost := replace.Flags().Bool("lost", false, "the files are damaged or missing, and no copy is left: give up their earlier keys")
	return group("key-file", "Replace the keys that seal and sign what Remit stores", withSettings(replace, func(ctx context.Context, p *process, names []string) error {
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		if err := p.replaceKeyFiles(ctx, names, *lost); err != nil {
			return err
		}
		return show(replace, map[string]any{"replaced": names, "lost": *lost}, func(out *output) {
			for _, name := range names {
				effect := keyFileEffects[name].always
				if *lost {
					effect = strings.TrimSpace(effect + " " + keyFileEffects[name].ifLost)
				}
				out.linef("Replaced %s. %s", name, effect)
			}
			out.linef("Start Remit, and make a new backup: earlier ones hold the earlier keys.")
		})
	}))
}

// replaceKeyFiles writes the files before their record, so that a start takes what a crash leaves.
// With lost keys it does not, and the command is run again.
func (p *process) replaceKeyFiles(ctx context.Context, names []string, lost bool) error {
	if p.NATSURL == "" {
		if _, err := os.Stat(p.storeFolder()); err != nil {
			return fmt.Errorf("there is no log (%w); give the --data or the --nats-url that Remit runs with", err)
		}
		if err := p.lockDataFolder(); err != nil {
			return fmt.Errorf("%w; stop it first", err)
		}
	}
	js, err := p.jetStream(p.connectNATS())
	if err != nil {
		return err
	}
	record, err := journal.ReadKeyring(ctx, js)
	if err := errors.Join(err, backup.CheckFinished(ctx, js)); err != nil {
		return err
	} else if record.ID == "" {
		return errors.New("there is no log, so nothing depends on the key files: delete one to get a new key")
	}
	ring, err := record.Replace(p.Keys, names, lost)
	if err != nil {
		return err
	}
	for _, name := range names {
		if lost {
			if err := setAside(filepath.Join(p.Keys, name)); err != nil {
				return err
			}
		}
		if err := ring.Save(p.Keys, name); err != nil {
			return err
		}
	}
	return journal.RecordKeyring(ctx, js, ring.Record())
}

// setAside keeps a damaged file, which may still hold most of a key.
func setAside(path string) error {
	if err := os.Rename(path, ident.New(path+".damaged-")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// openKeyring reads all keys, and checks them against the log. Keys are only made while there is no log.
func (p *process) openKeyring(ctx context.Context, js jetstream.JetStream) error {
	record, err := journal.ReadKeyring(ctx, js)
	if err != nil {
		return err
	}
	if record.ID == "" {
		if err := backup.CheckFinished(ctx, js); err != nil {
			return err
		}
		p.ring, err = keyring.Open(p.Keys)
		return err
	}
	p.ring, err = keyring.Read(p.Keys, keyring.Files()...)
	if err := errors.Join(err, record.Check(p.Keys, p.ring)); err != nil {
		return err
	}
	return journal.RecordKeyring(ctx, js, p.ring.Record())
}
