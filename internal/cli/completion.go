package cli

import "github.com/spf13/cobra"

// completeFlags gives the flags that many commands share their values, in place of file names.
func completeFlags(cmd *cobra.Command) {
	for name, complete := range map[string]cobra.CompletionFunc{
		"output": cobra.FixedCompletions([]string{string(formatText), string(formatJSON), string(formatYAML)}, cobra.ShellCompDirectiveNoFileComp),
		"project": func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return completeProjects(cmd, nil, typed)
		},
		"account": cobra.NoFileCompletions, "role": cobra.NoFileCompletions, "revision": cobra.NoFileCompletions, "namespace": cobra.NoFileCompletions,
	} {
		// It fails only for a flag that the command lacks, or completes in its own way.
		_ = cmd.RegisterFlagCompletionFunc(name, complete)
	}
	for _, sub := range cmd.Commands() {
		completeFlags(sub)
	}
}
