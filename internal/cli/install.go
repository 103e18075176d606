package cli

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/incluster"
)

const firstSignIn = `
Reach it, and sign in as admin:
  kubectl -n %[1]s port-forward service/%[2]s 8443:%[3]d &
  kubectl -n %[1]s get secret slipway-tls -o 'go-template={{index .data "ca.crt" | base64decode}}' > slipway-ca.crt
  kubectl -n %[1]s get secret slipway-admin -o 'go-template={{.data.password | base64decode}}' |
    slipway login localhost:8443 --ca slipway-ca.crt --password-stdin
`

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "install --image IMAGE", Short: "Put the server into an existing cluster, or upgrade it there", Args: cobra.NoArgs,
		Long: `Run the server as a Deployment, and wait until every replica serves. IMAGE is where
you have pushed the image that 'make dist' writes. To upgrade or change an
installation, run this again with all of its flags.`,
		Example: `  slipway install --image registry.example.com/slipway:0.1.0
  slipway install --image registry.example.com/slipway:0.1.0 --service-type LoadBalancer --tls-san slipway.example.com`,
	}
	o, flags := incluster.Defaults(), cmd.Flags()
	flags.StringVar(&o.Image, "image", "", "the server's `IMAGE`")
	flags.StringArrayVar(&o.PullSecrets, "image-pull-secret", nil, "`NAME` of a Secret in the namespace with which to pull it (repeatable)")
	flags.StringVarP(&o.Namespace, "namespace", "n", o.Namespace, "where the server, its Applications and its keys live")
	flags.IntVar(&o.Replicas, "replicas", o.Replicas, "`NUMBER` of pods; all serve, and one reconciles")
	flags.StringVar(&o.ServiceType, "service-type", o.ServiceType, "`TYPE` of the Service: ClusterIP, NodePort or LoadBalancer")
	flags.IntVar(&o.Port, "service-port", o.Port, "`PORT` of the Service")
	flags.StringArrayVar(&o.TLSNames, "tls-san", nil, "a further `NAME` or address for the certificate (repeatable)")
	dryRun := flags.Bool("dry-run", false, "print the objects, and change nothing")
	_ = cmd.MarkFlagRequired("image")
	cluster, limit := kubeconfigFlags(cmd), ownTimeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := o.Validate(); err != nil {
			return usageError{err}
		}
		if *dryRun {
			text, err := o.Objects()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		}
		config, err := cluster()
		if err != nil {
			return err
		}
		ctx, cancel := limit()
		defer cancel()
		out := cmd.ErrOrStderr()
		fmt.Fprintf(out, "Installing in namespace %s of %s.\n", o.Namespace, config.Host)
		address, err := incluster.Install(ctx, config, o, out)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "The server is ready.")
		if address != "" {
			fmt.Fprintf(out, "Its load balancer is at %s.\n", inert(net.JoinHostPort(address, strconv.Itoa(o.Port))))
			if !slices.Contains(o.TLSNames, address) {
				fmt.Fprintf(out, "To sign in by that address, install again with --tls-san %s added.\n", inert(address))
			}
		}
		fmt.Fprintf(out, firstSignIn, o.Namespace, incluster.Name, o.Port)
		return nil
	}
	return cmd
}

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "uninstall", Short: "Take the server out of a cluster, and leave the workloads running", Args: cobra.NoArgs,
		Long: `Remove what 'slipway install' made. Everything that the server deployed keeps running.
Applications, settings and keys stay too, so a later install carries on with them.`,
		Example: "  slipway uninstall",
	}
	namespace := cmd.Flags().StringP("namespace", "n", incluster.Defaults().Namespace, "where the server is installed")
	cluster, limit := kubeconfigFlags(cmd), ownTimeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := incluster.CheckNamespace(*namespace); err != nil {
			return usageError{err}
		}
		config, err := cluster()
		if err != nil {
			return err
		}
		ctx, cancel := limit()
		defer cancel()
		out := cmd.ErrOrStderr()
		switch installed, err := incluster.Uninstall(ctx, config, *namespace, out); {
		case err != nil:
			return err
		case installed:
			fmt.Fprintf(out, "The server is removed from %s. Its workloads run on, and its Applications and keys stay in namespace %s.\n", config.Host, *namespace)
		default:
			fmt.Fprintf(out, "No server is installed in namespace %s of %s.\n", *namespace, config.Host)
		}
		return nil
	}
	return cmd
}
