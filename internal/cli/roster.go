package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/remote"
	"slipway.dev/slipway/internal/cluster/roster"
)

// operator is a command's way to the machines of a cluster.
type operator struct {
	*roster.Roster
	cmd    *cobra.Command
	config *rest.Config
	rules  *clientcmd.ClientConfigLoadingRules // by which config was found; nil if it came from elsewhere
}

// withRoster gives cmd --kubeconfig and --timeout, and a body that calls Kubernetes.
func withRoster(cmd *cobra.Command, run func(ctx context.Context, o *operator, args []string) error) *cobra.Command {
	file := cmd.Flags().String("kubeconfig", "", "`FILE` that leads to the cluster (default: KUBECONFIG, else this machine's cluster)")
	limit := timeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rules, err := kubeconfigRules(cmd, *file)
		if err != nil {
			return err
		}
		config, err := loadKubeconfig(rules)
		if err != nil {
			return err
		}
		o, err := newOperator(cmd, config)
		if err != nil {
			return err
		}
		o.rules = rules
		ctx, cancel := limit()
		defer cancel()
		o.awaitRoles(ctx)
		o.warnOfLostQuorum(ctx)
		err = run(ctx, o, args)
		if request, ok := errors.AsType[*url.Error](err); ok && errors.As(request, new(*net.OpError)) {
			return fmt.Errorf("%w; if that manager is restarting, as in a rotation, run this again; if it is down, put another's address in the kubeconfig", err)
		}
		if apierrors.IsUnauthorized(err) {
			return fmt.Errorf("%w; if your kubeconfig has expired, or the authorities have been rotated, copy client/kubeconfig from a manager's data folder", err)
		}
		return err
	}
	return cmd
}

func newOperator(cmd *cobra.Command, config *rest.Config) (*operator, error) {
	config.QPS, config.Timeout = -1, time.Minute
	r, err := roster.New(config)
	return &operator{Roster: r, cmd: cmd, config: config}, err
}

// kubeconfigRules never takes ~/.kube/config, which is as likely to be another cluster's.
func kubeconfigRules(cmd *cobra.Command, file string) (*clientcmd.ClientConfigLoadingRules, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if rules.ExplicitPath = file; file == "" && (os.Getenv("KUBECONFIG") == "" || cmd.Flags().Changed("data-dir")) {
		dir, err := datadir.Find(dataDirFlag(cmd))
		if err == nil {
			_, err = os.Stat(dir.Kubeconfig())
		}
		if err != nil {
			return nil, cmp.Or(lockedHere(cmd), errors.New("no cluster is known here; give the file that 'slipway cluster init' wrote with --kubeconfig or KUBECONFIG"))
		}
		rules.ExplicitPath = dir.Kubeconfig()
	}
	return rules, nil
}

func operatorConfig(cmd *cobra.Command, file string) (*rest.Config, error) {
	rules, err := kubeconfigRules(cmd, file)
	if err != nil {
		return nil, err
	}
	return loadKubeconfig(rules)
}

func loadKubeconfig(rules *clientcmd.ClientConfigLoadingRules) (*rest.Config, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return config, nil
}

// awaitRoles waits out the seconds in which an API server that has just restarted forbids everything,
// even /version, which is open to all. Any other failure is left for the command to report.
func (o *operator) awaitRoles(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 15*time.Second, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		return !apierrors.IsForbidden(o.REST.Get().AbsPath("/version").Do(ctx).Error()), nil
	})
}

// warnOfLostQuorum explains a wait in advance: without etcd, the API server holds each request for up to a minute.
func (o *operator) warnOfLostQuorum(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if apierrors.IsInternalError(o.REST.Get().AbsPath("/readyz/etcd").Do(ctx).Error()) {
		o.say("warning: the manager at " + o.config.Host + " gets no answer from etcd, and may have lost its quorum; more than half of the managers must run and reach each other")
	}
}

// changeRole returns once it is done. If the manager in use is the one to leave, it follows the change through another.
func (o *operator) changeRole(ctx context.Context, name string, role clusterapi.Role) error {
	nodes, err := o.List(ctx)
	if err != nil {
		return err
	}
	var leaving bool
	var other string
	for _, n := range nodes {
		if n.Name == name {
			server, err := url.Parse(o.config.Host)
			leaving = role == clusterapi.Worker && err == nil && n.Raft != nil && server.Hostname() == n.Address
		} else if n.Votes() {
			other = n.API
		}
	}
	if err := o.SetRole(ctx, name, role); err != nil {
		return err
	}
	if leaving && other != "" {
		o.config.Host = other
		o.say(fmt.Sprintf("Your kubeconfig leads to %s. Change its server to %s.", name, other))
		if o.Roster, err = roster.New(o.config); err != nil {
			return err
		}
	}
	if err := o.AwaitRole(ctx, name, o.say); err != nil || role == clusterapi.Manager {
		return err
	}
	o.promptRotation(ctx, name)
	return nil
}

// promptRotation speaks up if a machine that leaves has held the cluster's keys.
func (o *operator) promptRotation(ctx context.Context, name string) {
	settings, err := o.Settings(ctx)
	if err == nil && slices.ContainsFunc(settings.Status.Keys.Holders, func(h clusterapi.KeyHolder) bool { return h.Name == name }) {
		o.say("warning: " + name + " has held the keys of the authorities and the service accounts; replace them with 'slipway cluster ca rotate'")
	}
}

// machineAddress accepts the one argument of a command that calls a machine's node port.
var machineAddress = cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error { return remote.CheckAddress(args[0]) })

func (o *operator) say(line string) { fmt.Fprintln(o.cmd.ErrOrStderr(), oneLine(line)) }

// timedLines shows progress with the seconds since it was called.
func timedLines(cmd *cobra.Command) func(string) {
	began := time.Now()
	return func(line string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%5.1fs  %s\n", time.Since(began).Seconds(), oneLine(line))
	}
}
