//go:build !linux

package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func examineMachine(_ *cobra.Command, _, operates bool) (examined, error) {
	if !operates {
		return examined{}, errors.New("a cluster runs only on Linux; to check one from here, give its kubeconfig with --kubeconfig or KUBECONFIG")
	}
	return examined{}, nil
}
