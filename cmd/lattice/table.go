package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// A table is a result that is printed in columns, or as an object a row.
type table[T object] struct {
	header  string // with a space between its columns
	ifEmpty string // said on stderr in place of a bare header
	objects []T
	lines   []string
}

func (t *table[T]) add(o T, cells ...string) {
	t.objects, t.lines = append(t.objects, o), append(t.lines, strings.Join(cells, "\t"))
}

func (t *table[T]) print(cmd *cobra.Command, asJSON bool) error {
	out := cmd.OutOrStdout()
	if asJSON {
		for _, o := range t.objects {
			if err := printJSON(out, o); err != nil {
				return err
			}
		}
		return nil
	}
	if len(t.lines) == 0 {
		warn(cmd.ErrOrStderr(), t.ifEmpty)
		return nil
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintf(columns, "%s\n%s\n", strings.ReplaceAll(t.header, " ", "\t"), strings.Join(t.lines, "\n"))
	return cmp.Or(err, columns.Flush())
}
