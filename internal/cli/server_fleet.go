package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/app/images"
	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/config"
	"slipway.dev/slipway/internal/fleet/registry"
)

// builderFlags gives the server a fleet. The function returns nil if they were not given.
func builderFlags(cmd *cobra.Command) func(cacheDir string) (*images.Builder, error) {
	file := cmd.Flags().String("fleet-credentials", "", "a file from 'slipway fleet credentials', with which stacks' images are built")
	target := cmd.Flags().String("build-registry", "", "HOST[/PATH] to push those images to")
	logins := cmd.Flags().String("build-registry-auth", "", "a Docker config.json for that registry")
	cmd.MarkFlagsRequiredTogether("fleet-credentials", "build-registry")
	return func(cacheDir string) (*images.Builder, error) {
		if *file == "" {
			return nil, nil
		}
		// The server's own logins are not for builds, whose Dockerfiles anybody with a repository writes.
		b := &images.Builder{Registry: strings.TrimSuffix(*target, "/"), Logins: []byte("{}"), Dir: filepath.Join(cacheDir, "builds")}
		credentials, err := fleet.ReadCredentials(*file, "")
		if err == nil && *logins != "" {
			b.Logins, err = config.ReadSecret(*logins, "")
		}
		if err != nil {
			return nil, err
		}
		if _, err := registry.Open(b.Registry+"/app", b.Logins); err != nil {
			return nil, fmt.Errorf("--build-registry: %w", err)
		}
		_ = os.RemoveAll(b.Dir) // What a crash left.
		// A fleet that is down must not keep the server from starting.
		b.Fleet, err = fleet.Dial(credentials, nats.RetryOnFailedConnect(true))
		return b, err
	}
}
