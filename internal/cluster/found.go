//go:build linux

package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/component"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/kms"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/pki"
)

const componentsFolder = "components"

var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// foundAlone is the init of "slipway up", whose keys come from no service.
func (m *machine) foundAlone() error {
	if !m.record.get().blank() && hasEtcdData(m.Dir) {
		return nil
	}
	id := make([]byte, sha256.Size)
	_, _ = rand.Read(id) // it cannot fail
	ranges := m.Settings.Ranges
	return m.record.change(func(r *record) {
		*r = record{Cluster: membership.Charter{Name: pki.DefaultName, ID: id, Ranges: ranges}, Role: clusterapi.Manager, Subnet: ranges.FirstSubnet()}
	})
}

// adopt lets the cluster of "slipway up" grow, once its machine is told an address.
func (m *machine) adopt() error {
	if m.record.get().blank() && hasEtcdData(m.Dir) {
		if err := m.foundAlone(); err != nil {
			return err
		}
	}
	r := m.record.get()
	if r.blank() {
		return nil
	}
	address, err := m.agent.settings.address(r.Address)
	switch {
	case err != nil && address == r.Address:
		return nil // the network may not be up yet, and the components are tried until it is
	case err != nil:
		return err
	case r.Address.IsValid() && address != r.Address && (r.Role == clusterapi.Manager || !address.IsValid()):
		return fmt.Errorf("the cluster knows this machine at %s; only a worker can move to another address", r.Address)
	}
	return m.record.change(func(r *record) { r.Address = address })
}

// planFounding checks all of a request that takes no work.
func (m *machine) planFounding(request *nodepb.InitRequest, at arrival) (*attempt, error) {
	charter := membership.Charter{
		Name: cmp.Or(request.GetClusterName(), pki.DefaultName), KubernetesVersion: request.GetKubernetesVersion(), Conformance: request.GetConformanceMode(),
	}
	for _, name := range request.GetApiserverCertSans() {
		charter.Hosts = append(charter.Hosts, strings.ToLower(name))
	}
	for _, c := range request.GetKubernetesComponents() {
		charter.Components = append(charter.Components, component.Component{URL: c.GetUrl(), Hash: c.GetHash(), InstallPath: c.GetInstallPath(), Extract: c.GetExtract()})
	}
	service, err := kms.Open(request.GetKmsUri(), request.GetStorageUri())
	if !clusterName.MatchString(charter.Name) {
		err = errors.Join(err, fmt.Errorf("%.80q cannot name a cluster: use at most 63 letters, digits, dots, hyphens and underscores", charter.Name))
	}
	if len(request.GetMeasurementSalt()) == 0 {
		err = errors.Join(err, errors.New("measurement_salt is empty; give 32 random bytes"))
	}
	request = proto.CloneOf(request)
	request.InitSecret = nil
	encoded, encodeErr := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	if err := errors.Join(err, encodeErr, validateHosts(charter.Hosts), component.Validate(charter.Components)); err != nil {
		return nil, fault.Invalid.Errorf("%w", err)
	}
	return newAttempt(fmt.Sprintf("init:%x", sha256.Sum256(encoded)), func(ctx context.Context, a *attempt) error {
		if err := m.install(ctx, charter, a); err != nil {
			return err
		}
		a.log("deriving the cluster's keys")
		derived, err := kms.Derive(ctx, service, request.GetMeasurementSalt())
		if err != nil {
			return err
		}
		charter.ID, charter.OwnerID, charter.Ranges = derived.ClusterID, derived.OwnerID, m.Settings.Ranges
		return m.found(charter, derived.Secrets, at, a.request)
	}), nil
}

func (m *machine) found(charter membership.Charter, secretsKey []byte, at arrival, request string) error {
	inUse := at.address
	if inUse.IsLoopback() {
		inUse = network.DefaultAddress()
	}
	address, err := m.agent.settings.address(inUse)
	if err != nil {
		return err
	}
	keys, err := pki.NewKeyring()
	if err != nil {
		return err
	}
	keys.SecretKeys[0].Secret = secretsKey
	admin, err := controlplane.Config{Keys: keys, ClusterName: charter.Name}.AdminAccess()
	if err != nil {
		return err
	}
	// The caller has just shown that it can reach this host.
	server := at.address.String()
	if slices.Contains(charter.Hosts, strings.ToLower(at.name)) {
		server = at.name
	} else if at.address.IsLoopback() {
		server = loopback.String()
	}
	admin.Server = "https://" + net.JoinHostPort(server, fmt.Sprint(m.Settings.APIPort))
	kubeconfig, err := admin.Kubeconfig()
	if err := errors.Join(err, m.vault.SaveKeyring(keys)); err != nil {
		return err
	}
	return m.record.change(func(r *record) {
		*r = record{
			Cluster: charter, Role: clusterapi.Manager, Address: address, Subnet: charter.Ranges.FirstSubnet(),
			Request: request, Kubeconfig: string(kubeconfig), Founding: true,
		}
	})
}

// install gets the charter's programs, and checks them with the engine's own.
func (m *machine) install(ctx context.Context, charter membership.Charter, a *attempt) error {
	if err := removeAll(m.Dir.Path(componentsFolder)); err != nil {
		return err
	}
	if len(charter.Components) > 0 {
		if err := component.Install(ctx, m.Dir.Path(componentsFolder), charter.Components, a.log); err != nil {
			return fault.Invalid.Errorf("%w", err)
		}
	}
	if err := m.chooseEngine(); err != nil || charter.KubernetesVersion == "" {
		return err
	}
	programs := []string{controlplane.APIServer, controlplane.ControllerManager, controlplane.Scheduler}
	if m.WithNode() {
		programs = append(programs, node.Kubelet, node.Proxy)
	}
	for _, program := range programs {
		if err := m.Engine.CheckVersion(ctx, program, charter.KubernetesVersion); err != nil {
			return fault.Invalid.Errorf("%w", err)
		}
	}
	return nil
}

// chooseEngine puts the installed components before the machine's own programs.
func (m *machine) chooseEngine() error {
	programs, err := component.Programs(m.record.get().Programs.folder(m.Dir))
	// Once there are links they are kept true, since the pods that are running were started through them.
	if m.Engine = m.ownEngine; err == nil && (len(programs) > 0 || exists(m.Dir.Path("run", "engine"))) {
		m.Engine, err = m.ownEngine.With(m.Dir.Path("run", "engine"), programs)
	}
	if err != nil {
		return err
	}
	return m.Engine.Require(m.programs()...)
}
