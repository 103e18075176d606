// Package release installs, upgrades, rolls back, tests and uninstalls Helm releases.
//
// An operation belongs to the server, not to its caller. It holds a Lease, in
// which its record says who asked for what and how far it has come. Every step
// may be repeated, so whoever finds an abandoned Lease runs the rest of the
// steps, with the same caller's rights, by the same code. Nothing is written
// before the chart has rendered and the API server has accepted a trial of it.
//
// Revisions are Helm's own Secrets and objects are applied as the field manager
// "helm", so the helm command can take over at any time, and hand back.
package release

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/validation"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/fair"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/worker"
)

// FieldManager is the helm command's, so that neither conflicts with the other.
const FieldManager = "helm"

// maxOperations bounds those that run or wait, each of which holds a chart.
const maxOperations = 256

// Options configure a Manager.
type Options struct {
	// Leases are those of the server's namespace.
	Leases coordination.LeaseInterface
	// Identity names this replica. No other live process has the same.
	Identity string
	// Cluster returns the server's own access to a Principal's cluster.
	Cluster func(server string) (*live.Client, error)
	// Key returns the secret with which an Application's revisions are sealed.
	Key  func(context.Context) ([]byte, error)
	Pool *worker.Pool
	Log  *slog.Logger
}

// Manager runs operations. Every replica of the server has one.
type Manager struct {
	o   Options
	ctx context.Context

	running sync.WaitGroup
	places  *fair.Places
	parsing *fair.Places
	turns   turns
	// abandoned asks for a look at the Leases.
	abandoned chan struct{}
}

// New returns a Manager whose operations stop, to be resumed later, when ctx ends.
func New(ctx context.Context, o Options) *Manager {
	return &Manager{o: o, ctx: ctx, places: fair.New(maxOperations), parsing: fair.New(maxParsing), abandoned: make(chan struct{}, 1)}
}

// Principal is whose rights are used, and where.
type Principal struct {
	// User is empty only for an Application whose project names no service account.
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Cluster is empty for the server's own.
	Cluster string `json:"cluster,omitempty"`
}

func (m *Manager) clientOf(p Principal) (*live.Client, error) {
	client, err := m.o.Cluster(p.Cluster)
	if err != nil {
		return nil, err
	}
	return client.As(p.User, p.Groups...), nil
}

// Order is what an operation is to do. It is stored, so its JSON is a format.
type Order struct {
	// ID is made up if it is empty.
	ID        string       `json:"id"`
	Action    helm.Action  `json:"action"`
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Principal Principal    `json:"principal"`
	Options   helm.Options `json:"options,omitzero"`
	// Tenant is whose share of the operations and the workers it takes.
	Tenant fair.Tenant `json:"-"`
	// App is set if the release is an Application's.
	App *App `json:"app,omitempty"`
}

// Start begins an operation, which then runs whether or not anybody follows it.
// An install or upgrade needs a package.
func (m *Manager) Start(order Order, p *render.Package) (*Operation, error) {
	order.ID = cmp.Or(order.ID, rand.Text())
	order.Options.DryRun = order.Options.DryRun || order.Options.Diff
	if order.Name == "" && order.Action == helm.Install {
		order.Name = generateName(p)
	}
	if err := order.check(p); err != nil {
		return nil, err
	}
	leave, ok := m.places.TryTake(order.Tenant)
	if !ok {
		return nil, fault.Exhausted.Errorf("your share of the server's %d operations on releases is under way; try again when some have ended", maxOperations)
	}
	op := newOperation()
	m.running.Go(func() {
		defer leave()
		op.finish(m.perform(op, order, p))
	})
	return op, nil
}

func (o *Order) check(p *render.Package) error {
	switch {
	case !slices.Contains([]helm.Action{helm.Install, helm.Upgrade, helm.Rollback, helm.Uninstall, helm.Test}, o.Action):
		return fault.Invalid.Errorf("%.40q is not install, upgrade, rollback, uninstall or test", o.Action)
	case (o.Action == helm.Install || o.Action == helm.Upgrade) && (p == nil || len(p.Files) == 0):
		return fault.Invalid.Errorf("no chart was given")
	case o.Options.TimeoutSeconds < 0 || o.Options.Revision < 0 || o.Options.MaxHistory < 0 || o.Options.Parallel < 0:
		return fault.Invalid.Errorf("a timeout, revision or count is negative")
	case len(o.Options.Description) > maxDescription:
		return fault.Invalid.Errorf("the description is longer than %d bytes", maxDescription)
	}
	return cmp.Or(checkName(o.Name), checkNamespace(o.Namespace))
}

func checkName(name string) error {
	if chartutil.ValidateReleaseName(name) != nil {
		return fault.Invalid.Errorf("invalid release name %.80q: use up to 53 lower-case letters, digits, '-' and '.'", name)
	}
	return nil
}

func checkNamespace(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fault.Invalid.Errorf("%.80q is not the name of a namespace", namespace)
	}
	return nil
}

// generateName gives the chart's name a random end.
func generateName(p *render.Package) string {
	stem := "release"
	if name := strings.ToLower(p.ChartName()); len(validation.IsDNS1035Label(name)) == 0 {
		stem = strings.TrimRight(name[:min(len(name), 30)], "-")
	}
	return stem + "-" + strings.ToLower(rand.Text()[:8])
}

func (m *Manager) perform(op *Operation, order Order, p *render.Package) (*Result, error) {
	r, err := m.newRun(op, record{Version: recordVersion, Order: order})
	if err != nil {
		return nil, err
	}
	if order.Options.DryRun {
		err := r.guard(func() error { return r.plan(m.ctx, p) })
		return r.result(), err
	}
	if err := r.authorize(m.ctx); err != nil {
		return nil, err
	}
	queued, cancel := r.interruptible(m.ctx)
	defer cancel()
	queued, cancel = context.WithTimeout(queued, r.timeout())
	defer cancel()
	held, leave, err := m.acquire(queued, r)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fault.Conflict.Errorf("another operation on %s did not end within %s; nothing was changed", order.Name, r.timeout())
	} else if err != nil {
		return nil, err
	}
	defer leave()
	err = r.carryOut(held, func(ctx context.Context) error { return r.begin(ctx, p) })
	return r.result(), err
}
