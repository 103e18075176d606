package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/image"
)

func imageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "image",
		Short:   "Work with the images on this machine's node",
		Example: "  sudo slipway image import shop.tar",
	}
	cmd.AddCommand(imageImportCommand())
	return cmd
}

func imageImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Load image archives into this machine's node",
		Long: `Load OCI or 'docker save' archives, plain, gzip or zstd, into this machine's node.
A FILE of - is standard input. The images are pinned, so they are never collected.

Kubernetes pulls a :latest image even if the node has it. Use another tag, or
set imagePullPolicy: IfNotPresent.`,
		Example: `  sudo slipway image import shop.tar
  docker save shop:1.4 | sudo slipway image import -`,
		Args: cobra.MinimumNArgs(1),
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		dir, err := datadir.Find(dataDirFlag(cmd))
		if err != nil {
			return err
		}
		store, err := cluster.Images(dir)
		if err != nil {
			return err
		}
		var all []image.Imported
		for _, file := range files {
			images, err := importArchive(cmd, store, file)
			if err != nil {
				return err
			}
			all = append(all, images...)
		}
		return output.print(cmd.OutOrStdout(), all, func(w io.Writer) error {
			for _, imported := range all {
				fmt.Fprintln(w, imported.Name, imported.Digest)
			}
			return nil
		})
	}
	return cmd
}

func importArchive(cmd *cobra.Command, store image.Store, name string) ([]image.Imported, error) {
	archive := cmd.InOrStdin()
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		archive = file
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Loading %s.\n", name)
	images, err := store.Import(cmd.Context(), archive)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return images, nil
}
