package doctor

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/cluster/wireguard"
)

const kubeconfigRemedy = "take client/kubeconfig from a manager's data folder, and put that manager's address in it"

// CheckCluster examines the cluster that config leads to. self is the node key of the
// machine on which this runs, if any: a member can try ports that an operator's computer cannot.
func CheckCluster(ctx context.Context, config *rest.Config, self clusterapi.Fingerprint) []Finding {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, patience
	err := rest.LoadTLSFiles(config)
	var r *roster.Roster
	if err == nil {
		r, err = roster.New(config)
	}
	if err != nil {
		return []Finding{API.Found(Problem, kubeconfigRemedy, "the kubeconfig cannot be used: %v", err)}
	}
	held := ParseHeld(slices.Concat(config.CertData, []byte("\n"), config.CAData), "the kubeconfig", kubeconfigRemedy)
	if server, err := url.Parse(config.Host); err == nil && server.Port() != "" {
		served, _ := Served(ctx, server.Host, "Kubernetes") // the next step reports its silence
		held = append(held, served...)
	}
	h := askHealth(ctx, config)
	findings := h.findings
	if h.stores {
		findings = append(findings, checkMachines(ctx, r, h.clock)...)
	}
	if h.answers {
		// From the API server's cache, which lasts without a quorum.
		if members, err := r.Members.List(ctx, metav1.ListOptions{ResourceVersion: "0"}); err != nil {
			findings = append(findings, unread(Peers, err))
		} else {
			reached, served := probe(ctx, doorsOf(members.Items, self))
			findings, held = append(findings, reached...), append(held, served...)
		}
	}
	return append(findings, CheckCertificates(held, time.Now())...)
}

func checkMachines(ctx context.Context, r *roster.Roster, clock []Finding) []Finding {
	machines, err := r.List(ctx)
	var nodes *corev1.NodeList
	if err == nil {
		nodes, err = r.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	}
	if err != nil {
		return []Finding{Members.Found(Problem, "use an administrator's kubeconfig, or run 'sudo slipway doctor' on a manager", "%v", err)}
	}
	return slices.Concat(checkQuorum(machines), checkMembers(machines, nodes.Items), checkAttestation(machines),
		checkClocks(ctx, r.Kube, clock), checkVersions(r.Kube, machines), checkEncryption(ctx, r), checkKeys(ctx, r, machines))
}

func checkKeys(ctx context.Context, r *roster.Roster, machines []roster.Node) (findings []Finding) {
	settings, err := r.Settings(ctx)
	if err != nil {
		return []Finding{unread(Certificates, err)}
	}
	for _, warning := range roster.KeyWarnings(settings, machines, time.Now()) {
		problem, remedy, _ := strings.Cut(warning, "; ")
		findings = append(findings, Certificates.Found(Warning, remedy, "%s", problem))
	}
	return findings
}

func unread(check Check, err error) Finding {
	return check.Found(Skipped, "", "this could not be read: %v", err)
}

func checkEncryption(ctx context.Context, r *roster.Roster) []Finding {
	settings, err := r.Settings(ctx)
	if err != nil {
		return []Finding{unread(Encryption, err)}
	}
	all, err := wireguard.Survey(ctx, r, settings.Spec.Encryption)
	if err != nil {
		return []Finding{unread(Encryption, err)}
	}
	var findings []Finding
	for _, s := range all {
		switch s.State {
		case wireguard.Failed:
			findings = append(findings, Encryption.Found(Problem, "mend that on "+s.Node+", which keeps trying", "WireGuard fails on %s: %s", s.Node, s.Message))
		case wireguard.Cut:
			findings = append(findings, Encryption.Found(Problem, "open "+wireguard.PortNames+" between the machines", "the pods of %s are cut off from others: %s", s.Node, s.Message))
		case wireguard.Changing:
			findings = append(findings, Encryption.Found(Warning, "if this lasts, run 'sudo slipway doctor' on "+s.Node, "%s has not caught up with the settings: %s", s.Node, s.Message))
		}
	}
	switch {
	case len(all) == 0:
		return nil
	case settings.Spec.Encryption.PodTraffic:
		return Encryption.Or(findings, "pods' traffic between machines is encrypted")
	}
	return Encryption.Or(findings, "it is off for pods' traffic")
}
