package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/spell"
)

type verifyCommand struct {
	closedStore
	asJSON bool
}

func newVerifyCommand() *cobra.Command {
	var c verifyCommand
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check a stopped store, or a backup, for damage",
		Long: `Check every checksum of the store in --dir, and recount the usage that it has
stored. Or check the backup in FILE, which may be - for stdin.

It changes nothing. It prints a line for each piece of damage, which begins with
the file, and then exits with status 1. The store must not be open.`,
		Example: "  lattice verify --dir data\n  lattice verify monday.backup",
		Args:    argsAsInUse,
		RunE:    c.run,
	}
	c.bind(cmd)
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print one JSON object")
	return cmd
}

func (c *verifyCommand) run(cmd *cobra.Command, args []string) error {
	switch hasDir := cmd.Flags().Changed("dir"); {
	case hasDir == (len(args) == 1):
		return usagef("give either --dir DIR, for a store, or a FILE, for a backup")
	case hasDir:
		return c.verifyStore(cmd)
	}
	return c.verifyBackup(cmd, args[0])
}

func (c *verifyCommand) verifyStore(cmd *cobra.Command) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	v, err := lattice.Verify(ctx, c.dir, nil)
	if err != nil && len(v.Damage) == 0 {
		return c.explain(err)
	}
	o := verifyJSON{
		Sound: err == nil, Files: v.Files, Bytes: v.Bytes, Recounted: &v.Recounted,
		Damage: newDamageJSON(v.Damage), Remarks: newDamageJSON(v.Remarks),
	}
	for _, remark := range v.Remarks {
		warn(cmd.ErrOrStderr(), "note: "+remark.String())
	}
	if err == nil {
		return printLine(cmd.OutOrStdout(), c.asJSON, o, fmt.Sprintf("no damage in %s (%s); recounted the usage of %s",
			spell.Counted(v.Files, "file"), spell.RoundedSize(v.Bytes), spell.Counted(v.Recounted, "tree")))
	}
	_ = printLine(cmd.OutOrStdout(), c.asJSON, o, damageLines(v.Damage, "")) // The exit status must say damage, whoever is reading.

	var next []string
	if slices.ContainsFunc(v.Damage, func(d lattice.Damage) bool { return d.Salvageable }) {
		next = append(next, c.step("To see what a salvage would lose", "salvage"))
	}
	if slices.ContainsFunc(v.Damage, func(d lattice.Damage) bool { return !d.Salvageable }) {
		next = append(next, "A salvage repairs only the log and FORMAT. Remove a damaged TOKENS, and make the tokens again. For the rest: lattice restore FILE --dir NEW")
	}
	files := map[string]bool{}
	for _, d := range v.Damage {
		files[d.File] = true
	}
	return advised(fmt.Errorf("found damage in %s", spell.Counted(len(files), "file")), next...)
}

func (c *verifyCommand) verifyBackup(cmd *cobra.Command, path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
		return usagef("%s is a directory; a store is given with --dir", path)
	}
	b, err := readBackup(cmd, path, lattice.VerifyBackup)
	o := verifyJSON{Sound: err == nil, Files: 1, Bytes: b.FileBytes, Damage: []damageJSON{}}
	switch {
	case err == nil:
		o.Backup = &verifiedBackupJSON{b.Tenant, b.Taken, b.Trees, b.Entries}
	case errors.Is(err, lattice.ErrCorrupt) && c.asJSON:
		o.Damage = append(o.Damage, damageJSON{File: path, Reason: unprefixed{err}.Error()})
	default:
		return err
	}
	return cmp.Or(err, printLine(cmd.OutOrStdout(), c.asJSON, o, "no damage in the backup of "+backupSubject(b)+"\n"+backupContents(b)))
}

// A closedStore is one that a command works on without opening it, so no server can stand in.
type closedStore struct{ dir string }

func (s *closedStore) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.dir, "dir", "", "the `DIR` that holds the store")
	_ = cmd.MarkFlagDirname("dir") // The flag exists.
}

func (s *closedStore) step(purpose, command string, args ...string) string {
	return (&store{dir: s.dir}).step(purpose, command, args...)
}

func (s *closedStore) explain(err error) error {
	switch {
	case errors.Is(err, lattice.ErrLocked):
		return advised(err, "Stop the server or program that has it open, and try again")
	case errors.Is(err, fs.ErrNotExist) && !errors.Is(err, lattice.ErrCorrupt):
		return fmt.Errorf("no store in %s", s.dir)
	}
	return err
}

func damageLines(damage []lattice.Damage, prefix string) string {
	lines := make([]string, len(damage))
	for i, d := range damage {
		lines[i] = prefix + escapeControls(d.String())
	}
	return strings.Join(lines, "\n")
}
