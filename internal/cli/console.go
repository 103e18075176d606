package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/client"
)

// consoleLink signs one browser in.
type consoleLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func newConsoleLink(ctx context.Context, c *client.Client) (consoleLink, error) {
	link, err := client.Do[argo.SignInLink](ctx, c, http.MethodPost, "/api/slipway/v1/sign-in-links", nil, nil)
	if err != nil {
		return consoleLink{}, err
	}
	return consoleLink{URL: c.Server() + link.Path, ExpiresAt: link.ExpiresAt}, nil
}

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "console", Short: "Print a link that signs a browser in to the web console", Args: cobra.NoArgs,
		Long:    "Print a link that signs a browser in to the web console as your account. It works once, within 15 minutes.",
		Example: "  slipway console\n  xdg-open \"$(slipway console)\"",
	}
	output := outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		link, err := newConsoleLink(cmd.Context(), c)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), link, func(w io.Writer) error {
			_, err := fmt.Fprintln(w, link.URL)
			return err
		})
	})
	return cmd
}

// localConsoleHint returns a link into the console of this machine's cluster, or else the command that prints one.
func localConsoleHint(cmd *cobra.Command) string {
	ctx, cancel := context.WithTimeout(cmd.Context(), 20*time.Second)
	defer cancel()
	if local, ok := localContext(cmd); ok {
		if c, err := client.New(local); err == nil {
			if link, err := newConsoleLink(ctx, c); err == nil {
				return link.URL + " (works once; 'slipway console' prints another)"
			}
		}
	}
	return "slipway console"
}
