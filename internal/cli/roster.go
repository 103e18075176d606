package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/roster"
)

// operator is a command's way to the machines of a cluster.
type operator struct {
	*roster.Roster
	cmd    *cobra.Command
	config *rest.Config
}

// withRoster gives cmd --kubeconfig and --timeout, and a body that calls Kubernetes.
func withRoster(cmd *cobra.Command, run func(ctx context.Context, o *operator, args []string) error) *cobra.Command {
	file := cmd.Flags().String("kubeconfig", "", "`FILE` that leads to the cluster (default: KUBECONFIG, else this machine's cluster)")
	limit := timeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := operatorConfig(cmd, *file)
		if err != nil {
			return err
		}
		o, err := newOperator(cmd, config)
		if err != nil {
			return err
		}
		ctx, cancel := limit()
		defer cancel()
		return run(ctx, o, args)
	}
	return cmd
}

func newOperator(cmd *cobra.Command, config *rest.Config) (*operator, error) {
	config.QPS, config.Timeout = -1, time.Minute
	r, err := roster.New(config)
	return &operator{r, cmd, config}, err
}

// operatorConfig never takes ~/.kube/config, which is as likely to be another cluster's.
func operatorConfig(cmd *cobra.Command, file string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if rules.ExplicitPath = file; file == "" && (os.Getenv("KUBECONFIG") == "" || cmd.Flags().Changed("data-dir")) {
		dir, err := datadir.Find(dataDirFlag(cmd))
		if err == nil {
			_, err = os.Stat(dir.Kubeconfig())
		}
		if err != nil {
			return nil, errors.New("no cluster is known here; give the file that 'slipway cluster init' wrote with --kubeconfig or KUBECONFIG")
		}
		rules.ExplicitPath = dir.Kubeconfig()
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return config, nil
}

// avoid moves to another manager if the one in use is about to leave.
func (o *operator) avoid(ctx context.Context, name string) error {
	nodes, err := o.List(ctx)
	if err != nil {
		return err
	}
	var leaving bool
	var other string
	for _, n := range nodes {
		if n.Name == name {
			server, err := url.Parse(o.config.Host)
			leaving = err == nil && n.Raft != nil && server.Hostname() == n.Address
		} else if n.Votes() {
			other = n.API
		}
	}
	if !leaving || other == "" {
		return nil
	}
	o.config.Host = other
	o.say(fmt.Sprintf("Your kubeconfig leads to %s. Change its server to %s.", name, other))
	o.Roster, err = roster.New(o.config)
	return err
}

func (o *operator) say(line string) { fmt.Fprintln(o.cmd.ErrOrStderr(), oneLine(line)) }

// timedLines shows progress with the seconds since it was called.
func timedLines(cmd *cobra.Command) func(string) {
	began := time.Now()
	return func(line string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%5.1fs  %s\n", time.Since(began).Seconds(), oneLine(line))
	}
}
