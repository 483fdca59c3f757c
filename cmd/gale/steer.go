package main

import (
	"github.com/spf13/cobra"

	"github.com/galestream/gale/core/cluster/client"
)

func rebalanceCommand() *cobra.Command {
	var size sizeFlags
	cmd := &cobra.Command{
		Use:   "rebalance NAME [--workers N] [--executors COMPONENT=N]...",
		Short: "Drain a topology, and go on with other numbers of workers or executors",
		Example: `  gale rebalance edits --workers 3
  gale rebalance words --workers 2 --executors count=8`,
		Args: takes("NAME"),
	}
	size.declare(cmd, "as before")
	cmd.MarkFlagsOneRequired("workers", "executors")
	return clientCommand(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		return confirm(cmd, c.Rebalance(cmd.Context(), args[0], size.workers, size.executors), "Rebalanced %s.", args[0])
	})
}

func activateCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "activate NAME",
		Short:   "Have a topology read its input again",
		Example: "  gale activate edits",
		Args:    takes("NAME"),
	}, func(cmd *cobra.Command, c *client.Client, args []string) error {
		return confirm(cmd, c.Activate(cmd.Context(), args[0]), "Activated %s.", args[0])
	})
}

func deactivateCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "deactivate NAME",
		Short:   "Have a topology stop reading its input; it still answers queries",
		Example: "  gale deactivate edits",
		Args:    takes("NAME"),
	}, func(cmd *cobra.Command, c *client.Client, args []string) error {
		return confirm(cmd, c.Deactivate(cmd.Context(), args[0]), "Deactivated %s.", args[0])
	})
}

func killCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kill NAME [--drop-state]",
		Short: "Drain a topology and stop its workers; a later submit resumes from its state",
		Example: `  gale kill edits
  gale kill edits --drop-state`,
		Args: takes("NAME"),
	}
	drop := cmd.Flags().Bool("drop-state", false, "also delete its state, for good")
	return clientCommand(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		outcome := "Killed %s. Its state is kept, for a later submit under that name."
		if *drop {
			outcome = "Killed %s, and dropped its state."
		}
		return confirm(cmd, c.Kill(cmd.Context(), args[0], *drop), outcome, args[0])
	})
}

func confirm(cmd *cobra.Command, err error, format, name string) error {
	if err == nil {
		cmd.PrintErrf(format+"\n", name)
	}
	return err
}
