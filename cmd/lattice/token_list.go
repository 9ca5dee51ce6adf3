package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
)

func newTokenListCommand() *cobra.Command {
	var s store
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Print every token, without its secret",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.withDB(cmd, nil, func(ctx context.Context) error {
				tokens, err := s.db.Tokens(ctx)
				if err != nil {
					return err
				}
				t := table[tokenJSON]{header: "ID ROLE TENANT CREATED NOTE", ifEmpty: "there are no tokens"}
				for _, token := range tokens {
					o := newTokenJSON(token)
					t.add(o, o.ID, o.Role, cmp.Or(field(o.Tenant), "-"), o.Created.Format(time.RFC3339), cmp.Or(field(o.Note), "-"))
				}
				return t.print(cmd, asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return s.bind(cmd)
}
