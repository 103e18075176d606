package cli

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"slipway.dev/slipway/internal/app/images"
	"slipway.dev/slipway/internal/server"
)

func serverCommand() *cobra.Command {
	var options server.Options
	var kubeconfig, kubeContext, listen string
	var level slog.Level
	var builder func(cacheDir string) (*images.Builder, error)
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run the server alone, on an existing cluster",
		Long: `Run the API and the controllers on an existing cluster. Any number of replicas
can run: all of them serve, and one reconciles. The server keeps its certificate
and admin's password in the Secrets slipway-tls and slipway-admin of its namespace.`,
		Example: `  slipway server --kubeconfig ~/.kube/config
  slipway server --listen :8443 --tls-san slipway.example.com`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
			slog.SetDefault(options.Log)
			klog.SetSlogLogger(options.Log)
			if options.Config, err = serverKubeconfig(kubeconfig, kubeContext); err != nil {
				return err
			}
			host, _, err := net.SplitHostPort(listen)
			if err != nil {
				return usagef("--listen takes HOST:PORT or :PORT: %v", err)
			}
			if host != "" && !net.ParseIP(host).IsUnspecified() {
				options.TLSNames = append(options.TLSNames, host)
			}
			if options.CacheDir == "" {
				var remove func()
				if options.CacheDir, remove, err = defaultCacheDir(options.Namespace); err != nil {
					return err
				}
				defer remove()
			}
			if options.Images, err = builder(options.CacheDir); err != nil {
				return err
			}
			if options.Listener, err = net.Listen("tcp", listen); err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			return server.Run(cmd.Context(), options)
		},
	}
	builder = builderFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "how to reach the cluster (default: the pod's service account)")
	flags.StringVar(&kubeContext, "kube-context", "", "`NAME` of a context in that file (default: its current one)")
	flags.StringVarP(&options.Namespace, "namespace", "n", "slipway", "where Applications, settings and the server's keys live")
	flags.StringVar(&listen, "listen", "127.0.0.1:8443", "the address of the TLS listener")
	flags.StringVar(&options.CacheDir, "cache-dir", "", "a folder for fetched sources (default: in the user's cache folder)")
	flags.StringArrayVar(&options.TLSNames, "tls-san", nil, "a further name or address for the certificate (repeatable)")
	flags.StringArrayVar(&options.FileRoots, "allow-file-root", nil, "a folder beneath which Git repositories may be read by path (repeatable)")
	flags.StringVar(&options.ClientCA, "client-ca", "", "a file of the authorities whose client certificates are accepted, as for Helm 2")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "`LEVEL`: debug, info, warn or error; audit records are at info")
	return cmd
}

// serverKubeconfig never falls back to KUBECONFIG: the server installs CRDs, so its cluster must be named on purpose.
func serverKubeconfig(file, context string) (*rest.Config, error) {
	if file != "" {
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: file}
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("reading the kubeconfig: %w", err)
		}
		return config, nil
	} else if context != "" {
		return nil, usagef("--kube-context needs --kubeconfig")
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, usagef("outside a pod, --kubeconfig is required")
	}
	return config, nil
}

// defaultCacheDir falls back to a temporary folder for a user without a home.
func defaultCacheDir(namespace string) (dir string, remove func(), err error) {
	if base, err := os.UserCacheDir(); err == nil {
		if dir = filepath.Join(base, "slipway", "server", namespace); os.MkdirAll(dir, 0o700) == nil {
			return dir, func() {}, nil
		}
	}
	dir, err = os.MkdirTemp("", "slipway-cache-")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}
