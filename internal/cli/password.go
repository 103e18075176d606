package cli

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/client"
)

func passwordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "password [ACCOUNT]", Short: "Set the password of your account, or of another", Args: cobra.MaximumNArgs(1),
		Long:    "Set a password, which ends the account's sessions. You confirm with your own present one.",
		Example: "  slipway password\n  slipway password alice",
	}
	piped := cmd.Flags().Bool("password-stdin", false, "read two lines from standard input: your own password, then the new one")
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		request := argo.UpdatePasswordRequest{Named: argo.Named{Name: strings.Join(args, "")}}
		if *piped {
			// One buffer for both lines, so that reading the first does not swallow the second.
			cmd.SetIn(bufio.NewReader(cmd.InOrStdin()))
		}
		if request.CurrentPassword, err = readSecret(cmd, "Your own password", *piped); err != nil {
			return err
		}
		if request.NewPassword, err = readSecret(cmd, "New password", *piped); err != nil {
			return err
		}
		if !*piped {
			if again, err := readSecret(cmd, "New password again", false); err != nil || again != request.NewPassword {
				return errors.New("the two differ, so nothing was changed")
			}
		}
		if _, err := client.Do[argo.Empty](cmd.Context(), c, http.MethodPut, "/api/v1/account/password", nil, request); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "The password is set, and the account's sessions have ended.")
		return nil
	})
	return cmd
}
