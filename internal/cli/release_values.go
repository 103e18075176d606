package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/source"
)

// valueFlags are Helm's ways to give values. The server parses them.
type valueFlags struct{ files, json, set, text, fromFile, literal []string }

func (f *valueFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.files, "values", "f", nil, "a YAML file or URL of values, or - for standard input (repeatable)")
	flags.StringArrayVar(&f.set, "set", nil, "values as a.b=1,c={x,y} (repeatable)")
	flags.StringArrayVar(&f.text, "set-string", nil, "like --set, but every value is text")
	flags.StringArrayVar(&f.json, "set-json", nil, "values as KEY=JSON, or a JSON object")
	flags.StringArrayVar(&f.fromFile, "set-file", nil, "values as KEY=FILE")
	flags.StringArrayVar(&f.literal, "set-literal", nil, "one value as KEY=TEXT, in which nothing is special")
}

// read returns the values in Helm's order, the strongest last.
func (f *valueFlags) read(cmd *cobra.Command) (files []helm.File, settings []helm.Setting, err error) {
	for _, name := range f.files {
		data, err := readArgument(cmd, name)
		if err != nil {
			return nil, nil, fmt.Errorf("--values: %w", err)
		}
		if name == "-" {
			name = "standard input"
		} else if isWeb(name) {
			name = source.Display(name)
		}
		files = append(files, helm.File{Name: name, Data: data})
	}
	add := func(flag string, texts ...string) {
		for _, text := range texts {
			settings = append(settings, helm.Setting{Flag: flag, Text: text})
		}
	}
	for _, text := range f.json {
		if strings.HasPrefix(strings.TrimSpace(text), "{") {
			files = append(files, helm.File{Name: "--set-json", Data: []byte(text)})
		} else {
			add("set-json", text)
		}
	}
	add("set", f.set...)
	add("set-string", f.text...)
	for pair := range strings.FieldsFuncSeq(strings.Join(f.fromFile, ","), func(r rune) bool { return r == ',' }) {
		key, name, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, nil, usagef("--set-file %q must be KEY=FILE", pair)
		}
		data, err := readArgument(cmd, name)
		if err != nil {
			return nil, nil, fmt.Errorf("--set-file: %w", err)
		}
		add("set-file", key+"="+string(data))
	}
	add("set-literal", f.literal...)
	return files, settings, nil
}

// piped reports whether any value comes from standard input.
func (f *valueFlags) piped() bool {
	return slices.Contains(f.files, "-") || strings.Contains(strings.Join(f.fromFile, ",")+",", "=-,")
}

func readArgument(cmd *cobra.Command, name string) ([]byte, error) {
	switch {
	case name == "-":
		return io.ReadAll(cmd.InOrStdin())
	case isWeb(name):
		return download(cmd.Context(), name, "", "")
	}
	return os.ReadFile(name)
}
