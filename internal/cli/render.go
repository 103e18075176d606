package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/worker"
)

type renderFlags struct {
	name, namespace, root, kubeVersion string
	values, set, setString, apis       []string
	recurse, fetch, generate           bool
	stack                              stackFlags
}

func renderCommand() *cobra.Command {
	var f renderFlags
	cmd := &cobra.Command{
		Use:   "render PATH",
		Short: "Print the objects of a folder, chart or manifest",
		Long: `Print the objects that the server would make of PATH: a folder of YAML, JSON or
Jsonnet, a kustomization, a chart, a packaged chart, a stack file or its folder,
or a single file. A comment at the end lists what each ApplicationSet generates.

No cluster is needed, and the network is used only with --fetch. Files that are
encrypted with SOPS are decrypted with the age keys in SOPS_AGE_KEY or
SOPS_AGE_KEY_FILE, and printed in the clear.`,
		Example: `  slipway render deploy/overlays/production
  slipway render charts/shop --name shop --namespace shop --values production.yaml`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "the Application's name, and a chart's release name (default: the name of PATH)")
	flags.StringVarP(&f.namespace, "namespace", "n", "default", "the destination namespace, as a chart sees it")
	flags.StringArrayVarP(&f.values, "values", "f", nil, "a file of Helm values (repeatable)")
	flags.StringArrayVar(&f.set, "set", nil, "a Helm parameter as NAME=VALUE (repeatable)")
	flags.StringArrayVar(&f.setString, "set-string", nil, "like --set, but the value is always text")
	flags.StringVar(&f.kubeVersion, "kube-version", "", "the Kubernetes version that a chart sees")
	flags.StringSliceVar(&f.apis, "api-versions", nil, "more API versions that a chart sees")
	flags.BoolVar(&f.recurse, "recurse", false, "also read the folders within a folder of manifests")
	flags.BoolVar(&f.fetch, "fetch", false, "fetch chart dependencies and remote bases from the network")
	flags.StringVar(&f.root, "root", "", "the folder that stands for the repository (default: the Git working tree around PATH)")
	flags.BoolVar(&f.generate, "generate", false, "print the Applications of each ApplicationSet in its place")
	f.stack.add(cmd)
	flags.Lookup("build").Usage = "read a stack's build contexts too, as deploy would (default: if this machine was started with 'slipway up --build')"
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := f.render(cmd, args[0])
		if err != nil {
			return err
		}
		for _, warning := range result.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", inert(warning))
		}
		if len(result.Objects) == 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s has no objects\n", args[0])
		}
		objects, summary, err := f.expandSets(cmd.Context(), args[0], result.Objects)
		if err != nil {
			return err
		}
		if err := printObjects(cmd.OutOrStdout(), *format, objects); err != nil {
			return err
		}
		if *format == formatJSON {
			fmt.Fprint(cmd.ErrOrStderr(), summary)
		} else {
			fmt.Fprint(cmd.OutOrStdout(), summary)
		}
		return nil
	}
	return cmd
}

func (f *renderFlags) render(cmd *cobra.Command, path string) (*render.Result, error) {
	helm, err := f.helm()
	if err != nil {
		return nil, err
	}
	f.stack.app = f.name
	local, err := f.stack.openAny(path, f.root)
	if err != nil {
		return nil, err
	}
	defer local.close()
	var values []render.File
	for _, file := range f.values {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		values = append(values, render.File{Name: file, Data: data})
	}
	src := local.source
	if src.Helm = helm; f.recurse && src.Directory == nil {
		src.Directory = &v1alpha1.ApplicationSourceDirectory{Recurse: true}
	}
	keys, err := localAgeKeys()
	if err != nil {
		return nil, err
	}
	pool := worker.NewPool(worker.Options{Size: 1})
	defer pool.Close()
	renderer := render.New(source.New(source.Options{Local: local.snapshot, Offline: !f.fetch}), pool, render.Options{
		AgeIdentities: func(string) []string { return keys },
		AgeHint:       "set SOPS_AGE_KEY or SOPS_AGE_KEY_FILE",
	})
	result, err := renderer.Render(cmd.Context(), render.Request{
		Name: cmp.Or(f.name, local.name), Namespace: f.namespace, Project: v1alpha1.DefaultProject,
		Sources: []v1alpha1.ApplicationSource{src}, KubeVersion: f.kubeVersion, APIVersions: f.apis, ValueFiles: values,
	})
	switch {
	case err == nil:
	case strings.Contains(err.Error(), source.ErrOffline.Error()):
		err = fmt.Errorf("%w; allow that with --fetch", err)
	case strings.Contains(err.Error(), source.ErrOutside.Error()) && f.root == "":
		err = fmt.Errorf("%w; --root names a larger folder", err)
	}
	return result, err
}

func (f *renderFlags) helm() (*v1alpha1.ApplicationSourceHelm, error) {
	var helm v1alpha1.ApplicationSourceHelm
	for i, setting := range append(f.set, f.setString...) {
		name, value, ok := strings.Cut(setting, "=")
		if !ok || name == "" {
			return nil, usagef("%q must be NAME=VALUE", setting)
		}
		// What the shell has left of a "$" is meant as it stands.
		helm.Parameters = append(helm.Parameters, v1alpha1.HelmParameter{Name: name, Value: strings.ReplaceAll(value, "$", "$$"), ForceString: i >= len(f.set)})
	}
	return &helm, nil
}

// localAgeKeys looks where sops does.
func localAgeKeys() ([]string, error) {
	keys := render.AgeKeys([]byte(os.Getenv("SOPS_AGE_KEY")))
	if file := os.Getenv("SOPS_AGE_KEY_FILE"); file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("SOPS_AGE_KEY_FILE: %w", err)
		}
		keys = append(keys, render.AgeKeys(data)...)
	}
	if dir, err := os.UserConfigDir(); err == nil {
		data, _ := os.ReadFile(filepath.Join(dir, "sops", "age", "keys.txt")) // Most people have none.
		keys = append(keys, render.AgeKeys(data)...)
	}
	return keys, nil
}

// printObjects writes a YAML stream, or for JSON a List. kubectl takes either.
func printObjects(w io.Writer, f format, objects []render.Object) error {
	if f == formatJSON {
		list := struct {
			APIVersion string            `json:"apiVersion"`
			Kind       string            `json:"kind"`
			Items      []json.RawMessage `json:"items"`
		}{"v1", "List", []json.RawMessage{}}
		for _, object := range objects {
			list.Items = append(list.Items, object.JSON)
		}
		return f.print(w, list, nil)
	}
	for i, object := range objects {
		text, err := yaml.JSONToYAML(object.JSON)
		if err != nil {
			return fmt.Errorf("%s: %w", object.File, err)
		}
		if i > 0 {
			text = append([]byte("---\n"), text...)
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}
