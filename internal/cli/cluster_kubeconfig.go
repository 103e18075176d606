package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/roster"
)

func renewKubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew-kubeconfig",
		Short: "Give your kubeconfig a certificate that lasts another year",
		Long: `Replace the key and certificate in your kubeconfig, while they still work. Once they have
expired, or their authority has been rotated, copy client/kubeconfig from a manager's data folder.`,
		Example: "  slipway cluster renew-kubeconfig",
		Args:    cobra.NoArgs,
	}
	return withRoster(cmd, func(ctx context.Context, o *operator, _ []string) error {
		if o.certificate() == nil {
			return errors.New("your kubeconfig has no client certificate to renew")
		}
		settings, err := o.Settings(ctx)
		if err != nil {
			return err
		}
		if settings.Status.Keys.Root == "" {
			return roster.ErrForeign
		}
		if roster.CAPending(settings) {
			return errors.New("the authorities are being rotated; 'slipway cluster ca rotate' follows that, and renews your kubeconfig on the way")
		}
		return o.renewKubeconfig(ctx, settings.Status.Keys.Root)
	})
}

// certificate returns the one by which the operator is known, or nil.
func (o *operator) certificate() *x509.Certificate {
	config := rest.CopyConfig(o.config)
	if rest.LoadTLSFiles(config) != nil {
		return nil
	}
	certificate, _ := pki.ParseCertificate(string(config.CertData))
	return certificate
}

// renewKubeconfig has the present context trust root, and replaces its certificate if it has one.
func (o *operator) renewKubeconfig(ctx context.Context, root string) error {
	config, err := o.rules.GetStartingConfig()
	if err != nil {
		return err
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return errors.New("your kubeconfig has no current context")
	}
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	cluster.CertificateAuthority, cluster.CertificateAuthorityData = "", []byte(root)
	done := "now trusts the new root"
	if old := o.certificate(); old != nil {
		pair, err := o.RenewClient(ctx, old)
		if err != nil {
			return err
		}
		user.ClientCertificate, user.ClientKey, user.ClientCertificateData, user.ClientKeyData = "", "", []byte(pair.Cert), []byte(pair.Key)
		done = "has a new certificate, until " + localTime(pair.Expires())
	}
	if err := clientcmd.ModifyConfig(o.rules, *config, false); err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	o.say(user.LocationOfOrigin + " " + done + ".")
	return nil
}
