package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
)

// printTable aligns rows under a header, whose columns are separated by commas.
func printTable(w io.Writer, header string, rows [][]string) error {
	var table strings.Builder
	out := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	if header != "" {
		fmt.Fprintln(out, strings.ReplaceAll(header, ",", "\t"))
	}
	for _, row := range rows {
		fmt.Fprintln(out, strings.Join(mapped(row, oneLine), "\t"))
	}
	err := out.Flush()
	// A row that ends in empty cells needs their padding to stay in line, but not in the output.
	for line := range strings.Lines(table.String()) {
		if err == nil {
			_, err = fmt.Fprintln(w, strings.TrimRight(line, " \n"))
		}
	}
	return err
}

// inert keeps text from Git or a cluster from steering the terminal.
func inert(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func oneLine(text string) string { return inert(strings.Join(strings.Fields(text), " ")) }

func orDash(text string) string { return cmp.Or(text, "-") }

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// shortRevisions abbreviates commits and digests, and leaves versions whole. Sources that are all at one revision show it once.
func shortRevisions(revisions []string) string {
	if distinct := slices.Compact(slices.Clone(revisions)); len(distinct) == 1 {
		revisions = distinct
	}
	return strings.Join(mapped(revisions, func(revision string) string {
		if hash := strings.TrimPrefix(revision, "sha256:"); len(hash) >= 40 && strings.Trim(hash, "0123456789abcdef") == "" {
			return hash[:7]
		}
		return revision
	}), ",")
}

func describeSource(src v1alpha1.ApplicationSource) string {
	text := source.Display(src.RepoURL)
	if within := cmp.Or(src.Chart, src.Path); within != "" && within != "." {
		text += " " + within
	}
	if src.TargetRevision != "" && src.TargetRevision != "HEAD" {
		text += " @" + shortRevisions([]string{src.TargetRevision})
	}
	return text
}

// objectName is how every command names an object: Kind namespace/name.
func objectName(kind, namespace, name string) string {
	return kind + " " + strings.TrimPrefix(namespace+"/"+name, "/")
}
