package main

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mvd/mvd/internal/store"
)

// addCompletion adds the completion command, and says what each flag and argument
// under root can be. It goes by the placeholders in their help, such as VIEW and FILE.
func (a *app) addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.InitDefaultCompletionCmd()
	for _, cmd := range commandsUnder(root) {
		switch {
		case cmd.Name() == "completion":
			const shells = "one of bash, zsh, fish and powershell"
			cmd.Args = arguments(0, 0, shells)
			cmd.RunE = func(*cobra.Command, []string) error { return errors.New("completion needs " + shells) }
		case strings.Contains(cmd.Use, "VIEW"):
			cmd.ValidArgsFunction = a.completeView
		case strings.Contains(cmd.Use, "DEST"):
			cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if complete := flagCompletion(flag); complete != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, complete))
			}
		})
	}
}

// commandsUnder returns cmd and all its descendants.
func commandsUnder(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, commandsUnder(child)...)
	}
	return all
}

// flagCompletion returns nil for a flag whose values cannot be listed.
func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	oneOf := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	_, advice := flag.Value.(*adviceFormat)
	switch placeholder, _ := pflag.UnquoteUsage(flag); {
	case advice:
		return oneOf("sql", "table", "csv", "json", "arrow")
	case flag.Name == "format":
		return oneOf("table", "csv", "json", "arrow")
	case flag.Name == "log-format":
		return oneOf("text", "json")
	case flag.Name == "log-level":
		return oneOf("debug", "info", "warn", "error")
	case flag.Name == "role":
		return oneOf("reader", "admin")
	case placeholder == "FILE":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case placeholder == "DIR", placeholder == "LOCATION":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	}
	return nil
}

func (a *app) completeView(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(given) > 0 && !strings.Contains(cmd.Use, "VIEW...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names, _ := store.PeekViews(cmd.Context(), a.dir) // a directory that cannot be read has nothing to offer
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || slices.Contains(given, name) || strings.ContainsFunc(name, unicode.IsControl)
	}), cobra.ShellCompDirectiveNoFileComp
}
