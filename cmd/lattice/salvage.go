package main

import "github.com/spf13/cobra"

func newSalvageCommand() *cobra.Command { return &cobra.Command{Use: "salvage", Hidden: true} }
