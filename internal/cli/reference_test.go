//go:build linux

package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write the generated files again")

// visible returns the commands that help shows, each before those beneath it.
func visible(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, visible(sub)...)
		}
	}
	return all
}

// placeholders stand for Go's types, where a flag's help names no value.
var placeholders = map[string]string{
	"string": "TEXT", "stringArray": "TEXT", "strings": "TEXT,...", "value": "VALUE", "format": "FORMAT", "duration": "DURATION",
	"int": "NUMBER", "int32": "NUMBER", "uint32": "NUMBER", "float": "NUMBER", "ints": "NUMBER,...",
}

// cell keeps text from being read as Markdown.
var cell = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "\n", " ")

func reference() string {
	var page strings.Builder
	page.WriteString("# Command reference\n\n`make generate` writes this page from the commands' own help. A command also takes the flags of the groups that it is in.\n" +
		"[Command line](cli.md) has what all of them share.\n")
	for _, cmd := range visible(Root()) {
		level := "###"
		if !cmd.HasParent() || !cmd.Parent().HasParent() {
			level = "##"
		}
		cmd.DisableFlagsInUseLine = true
		fmt.Fprintf(&page, "\n%s %s\n\n%s.\n", level, cmd.CommandPath(), cell.Replace(cmd.Short))
		if cmd.Long != "" {
			fmt.Fprintf(&page, "\n%s\n", strings.NewReplacer("<", `\<`, "*", `\*`).Replace(cmd.Long))
		}
		if len(cmd.Aliases) > 0 {
			fmt.Fprintf(&page, "\nAlso called: `%s`\n", strings.Join(cmd.Aliases, "`, `"))
		}
		if !cmd.HasSubCommands() || cmd.Runnable() {
			fmt.Fprintf(&page, "\nUsage: `%s`\n", cmd.UseLine())
			fmt.Fprintf(&page, "\n```sh\n%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
		}
		head := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden {
				return
			}
			value, usage := pflag.UnquoteUsage(f)
			name, given := strings.TrimSpace("--"+f.Name+" "+cmp.Or(placeholders[value], value)), f.DefValue
			if f.Shorthand != "" {
				name = "-" + f.Shorthand + ", " + name
			}
			switch given {
			case "", "false", "[]", "0", "0s":
				given = ""
			default:
				given = "`" + given + "`"
			}
			fmt.Fprintf(&page, "%s| `%s` | %s | %s |\n", head, strings.ReplaceAll(name, "|", `\|`), given, cell.Replace(usage))
			head = ""
		})
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	if *update {
		if err := os.WriteFile(path, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if kept, err := os.ReadFile(path); err != nil || string(kept) != reference() {
		t.Errorf("docs/reference.md differs from the commands' help (%v); run hack/generate-reference.sh", err)
	}
}
