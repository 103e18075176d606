package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/build"
	"slipway.dev/slipway/internal/fleet/local"
)

func buildCommand() *cobra.Command {
	var job build.Job
	cmd := &cobra.Command{
		Use:   "build DIR",
		Short: "Build a Dockerfile on the fleet, and push the image",
		Long: `Claim a node, build DIR on it, push the image and release the node. It prints the image by digest.

A registry's credentials come from 'docker login'. The registry of 'slipway up --build' is ` + local.Registry + ".",
		Example: "  slipway build . --push " + local.Registry + "/shop:dev\n  slipway build web --push registry.example.com/web:1.4 --arch arm64 --build-arg VERSION=1.4",
		Args:    cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&job.Push, "push", "", "`NAME` to push the image under (default: only check that it builds)")
	flags.StringVarP(&job.Dockerfile, "file", "f", "", "the Dockerfile (default: DIR/Dockerfile)")
	flags.BoolVar(&job.NoCache, "no-cache", false, "run every step again")
	flags.StringArrayVar(&job.Secrets, "secret", nil, "`id=NAME,src=FILE` for RUN --mount=type=secret (repeatable)")
	variables := flags.StringArray("build-arg", nil, "`NAME=VALUE` for an ARG, or NAME to take it from the environment (repeatable)")
	target := flags.String("target", "", "the stage to build")
	needFlags(cmd, &job.Need, &job.Wait)
	output := outputFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if job.Push != "" {
			_, err = build.CheckName(job.Push)
		}
		return err
	}
	return withFleet(cmd, func(cmd *cobra.Command, c *fleet.Client, args []string) (err error) {
		job.Context, job.Dockerfile, job.Progress = args[0], cmp.Or(job.Dockerfile, filepath.Join(args[0], "Dockerfile")), cmd.ErrOrStderr()
		if info, err := os.Stat(job.Context); err != nil || !info.IsDir() {
			return fmt.Errorf("%s is not a folder", job.Context)
		} else if _, err := os.Stat(job.Dockerfile); err != nil {
			return fmt.Errorf("there is no Dockerfile; name one with --file: %w", err)
		}
		if job.Buildctl, err = build.FindBuildctl(); err != nil {
			return err
		}
		if *target != "" {
			job.Options = append(job.Options, "target="+*target)
		}
		for _, variable := range *variables {
			if strings.Contains(variable, "=") {
				job.Options = append(job.Options, "build-arg:"+variable)
			} else if value, set := os.LookupEnv(variable); set {
				job.Options = append(job.Options, "build-arg:"+variable+"="+value)
			}
		}
		if own := ownRegistryLogins(cmd); own != nil && strings.HasPrefix(job.Push, local.Registry+"/") {
			job.Logins = build.WithUserLogins(own)
		}
		result, err := job.Run(cmd.Context(), c)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), result, func(w io.Writer) (err error) {
			if result.Image != "" {
				_, err = fmt.Fprintln(w, result.Image)
			}
			return err
		})
	})
}

// ownRegistryLogins is nil unless this machine was last started with --build.
func ownRegistryLogins(cmd *cobra.Command) []byte {
	dir, err := datadir.Find(dataDirFlag(cmd))
	if err != nil {
		return nil
	}
	logins, _ := os.ReadFile(local.Fleet{Dir: dir}.LoginsFile())
	return logins
}
