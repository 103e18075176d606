//go:build linux

package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/doctor"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// Diagnose examines this machine in whatever state it is, and changes nothing.
// settingsErr is why o.Settings could not be loaded, if they could not.
func Diagnose(ctx context.Context, o Options, status Status, settingsErr error) []doctor.Finding {
	findings := slices.Concat(o.diagnoseState(status), diagnoseComponents(status))
	keeper, recordErr := loadRecord(o.Dir)
	switch {
	case errors.Is(recordErr, fs.ErrPermission):
		return append(findings, doctor.Data.Found(doctor.Skipped, "run this with sudo", "the host, certificates and etcd are not checked, since %s belongs to another user", o.Dir))
	case settingsErr != nil || recordErr != nil:
		// Nothing else can be judged without them.
		damaged := doctor.Data.Problems(settingsErr, recordErr)
		if settingsErr != nil && damaged[0].Remedy == "" {
			damaged[0].Remedy = "mend the file, or restore it from a backup"
		}
		return append(findings, damaged...)
	}
	r := keeper.get()
	if hasEtcdData(o.Dir) && !exists(o.Dir.KeyringFile()) && !exists(o.Dir.LockedFile()) {
		findings = append(findings, doctor.Data.Found(doctor.Problem, "restore it from a backup", "%s is missing, and the cluster's Secrets cannot be read without it", o.Dir.KeyringFile()))
	}
	if len(status.Components) > 0 {
		o.NoNode = status.Node == nil
	}
	findings = append(findings, o.diagnoseHost(ctx, status)...)
	if len(status.Components) > 0 {
		findings = append(findings, o.diagnoseRunning(ctx, status)...)
	}
	// A manager that is ready is left to the cluster's checks, which know every member.
	if status.State != Ready || r.Role == clusterapi.Worker {
		var doors []doctor.Door
		for _, manager := range r.Managers {
			doors = append(doors, doctor.Door{Name: "the node port of a manager", Address: manager.Node}, doctor.Door{Name: "the Kubernetes API of a manager", Address: manager.API})
		}
		findings = append(findings, doctor.CheckDoors(ctx, doors)...)
	}
	return findings
}

func (o Options) diagnoseState(status Status) []doctor.Finding {
	start, log := "'slipway up'", o.Dir.LogFile(Supervisor)
	if o.Settings.Agent != nil {
		start = "'sudo slipway node run' or its systemd unit"
	}
	found := func(severity doctor.Severity, remedy, message string) []doctor.Finding {
		return []doctor.Finding{doctor.State.Found(severity, remedy, "%s", message)}
	}
	switch status.State {
	case Absent:
		return found(doctor.OK, "", o.Dir.Path()+" holds no cluster, so this checks whether one could start")
	case Ready:
		return found(doctor.OK, "", "this machine is a "+string(status.Role)+", and is ready")
	case Stopped:
		return found(doctor.Problem, "start it with "+start, "this machine is stopped")
	case Crashed:
		return found(doctor.Problem, "read "+log+", and start it again with "+start, "the supervisor has crashed or was killed")
	case Locked:
		return found(doctor.Problem, "give it the key with 'sudo slipway cluster unlock'", "this manager is locked")
	case Waiting:
		return found(doctor.Warning, "use 'slipway cluster init' or 'slipway cluster join'", "this machine belongs to no cluster yet")
	}
	return found(doctor.Problem, "mend what follows, or read "+log, strings.TrimSuffix("this machine is "+string(status.State)+": "+status.Message, ": "))
}

func diagnoseComponents(status Status) (findings []doctor.Finding) {
	if len(status.Components) == 0 {
		return nil
	}
	var waiting []string
	for _, c := range status.Components {
		log := status.DataDir.LogFile(c.Name)
		if !exists(log) {
			log = status.DataDir.LogFile(Supervisor)
		}
		switch {
		case c.State == supervisor.Waiting:
			waiting = append(waiting, c.Name)
		case c.State != supervisor.Ready:
			findings = append(findings, doctor.Components.Found(doctor.Problem, "read "+log, "%s", strings.TrimSuffix(c.Name+" is "+string(c.State)+": "+c.Message, ": ")))
		case c.Restarts > 0:
			findings = append(findings, doctor.Components.Found(doctor.Warning, "read "+log, "%s is ready, but has died before (restarts: %d)", c.Name, c.Restarts))
		}
	}
	if len(waiting) > 0 {
		findings = append(findings, doctor.Components.Found(doctor.Warning, "", "these wait for others: %s", strings.Join(waiting, ", ")))
	}
	return doctor.Components.Or(findings, "all %d are ready", len(status.Components))
}

// diagnoseHost makes the checks of preflight, but for those that the cluster's own ports and rules would fail.
func (o Options) diagnoseHost(ctx context.Context, status Status) (findings []doctor.Finding) {
	check := func(c doctor.Check, well string, errs ...error) {
		findings = append(findings, c.Or(c.Problems(errs...), "%s", well)...)
	}
	var programs []error
	if !exists(o.Dir.Path(componentsFolder)) {
		programs = append(programs, o.Engine.Require(o.programs()...))
	}
	privileges := host.CheckPrivileges()
	if o.WithNode() {
		programs = append(programs, host.CheckPrograms())
		check(doctor.Kernel, "it has the capabilities and cgroups that pods need", privileges, host.CheckCgroups())
	} else if !o.NoNode {
		findings = append(findings, doctor.Kernel.Found(doctor.Skipped, "run this with sudo", "what pods need is not checked, since only root can run them"))
	}
	check(doctor.Programs, "all that the cluster runs is installed", programs...)
	check(doctor.Disk, "the data folder has room", o.checkDisk())
	if agent := o.Settings.Agent; agent != nil && !status.Running() {
		if tpm, ok := agent.tpm(); ok {
			_, err := tpm.PCRs()
			if err != nil {
				findings = append(findings, doctor.TPM.Found(doctor.Problem, "name another with --tpm, or run unattested with --tpm "+NoTPM, "%v", err))
			}
		}
	}
	if status.State != Absent && status.State != Stopped {
		return findings
	}
	check(doctor.Ports, "all that the cluster needs are free", o.checkPorts()...)
	warn := func(text string) {
		findings = append(findings, doctor.Network.Found(doctor.Warning, "", "%s", strings.TrimPrefix(text, "Warning: ")))
	}
	clashes := []error{o.settleRanges(warn)}
	if o.WithNode() && privileges == nil {
		clashes = append(clashes, network.Check(ctx, o.Dir.ID()))
	}
	check(doctor.Network, "nothing else holds the cluster's address ranges, links or firewall tables", clashes...)
	for _, advice := range o.advice(ctx) {
		warn(advice)
	}
	return findings
}

func (o Options) diagnoseRunning(ctx context.Context, status Status) (findings []doctor.Finding) {
	held, err := doctor.HeldIn(o.Dir.Keys())
	if err != nil {
		findings = append(findings, doctor.Certificates.Found(doctor.Skipped, "", "some could not be read: %v", err))
	}
	if server := strings.TrimPrefix(status.Server, "https://"); server != "" {
		served, err := doctor.Served(ctx, server, "the Slipway server")
		if held = append(held, served...); err != nil && status.State == Ready {
			findings = append(findings, doctor.API.Found(doctor.Problem, "read "+o.Dir.LogFile(Server)+"; if it hangs, kill it, and it is started again", "the Slipway server does not answer: %v", err))
		}
	}
	return slices.Concat(findings, doctor.CheckCertificates(held, time.Now()), o.diagnoseStore(ctx, status))
}

// diagnoseStore borrows a component's credentials: to ask etcd on a manager, and Kubernetes on a worker.
func (o Options) diagnoseStore(ctx context.Context, status Status) []doctor.Finding {
	if status.Role == clusterapi.Worker {
		config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(o.Dir.Keys(), "kubelet", "client.kubeconfig"))
		if err != nil {
			return []doctor.Finding{doctor.API.Found(doctor.Skipped, "", "kubelet's credentials cannot be read: %v", err)}
		}
		return doctor.CheckAPI(ctx, config)
	}
	files := filepath.Join(o.Dir.Keys(), controlplane.APIServer, "etcd")
	pair, pairErr := tls.LoadX509KeyPair(files+".pem", files+".pem")
	roots, rootsErr := os.ReadFile(files + "-ca.crt")
	if err := errors.Join(pairErr, rootsErr); err != nil {
		return []doctor.Finding{doctor.Etcd.Found(doctor.Skipped, "", "the API server's credentials cannot be read: %v", err)}
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(roots)
	return doctor.CheckEtcd(ctx, etcd.New("https://"+netip.AddrPortFrom(loopback, o.ports().Etcd).String(), config), o.Dir.LogFile(controlplane.Etcd))
}
