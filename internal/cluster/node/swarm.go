//go:build linux

package node

import (
	"fmt"
	"regexp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// Policy is the component that enforces NetworkPolicies.
const Policy = "network-policy"

// PolicyUser is kube-proxy's identity. Both programs write the node's firewall as root, so they share it.
const PolicyUser = "system:kube-proxy"

// PolicyRules are the rights that enforcing NetworkPolicies needs.
var PolicyRules = []rbacv1.PolicyRule{
	{APIGroups: []string{""}, Resources: []string{"pods", "namespaces"}, Verbs: []string{"list", "watch"}},
	{APIGroups: []string{"networking.k8s.io"}, Resources: []string{"networkpolicies"}, Verbs: []string{"list", "watch"}},
}

// policy returns nothing for a folder of upstream's programs that has no such program.
func (n *Node) policy(folder *pki.Folder) []supervisor.Component {
	if !n.Engine.Has(Policy) {
		return nil
	}
	process := n.process(Policy,
		"--kubeconfig="+folder.Kubeconfig(Policy+"/client", n.Credentials.Proxy),
		"--hostname-override="+n.Name,
		"--service-cluster-ip-range="+n.Network.Ranges.Services.String())
	return []supervisor.Component{{Name: Policy, Needs: []string{Kubelet}, Run: process.Run, Stamp: supervisor.Stamp(n.Credentials.Proxy.Trust)}}
}

// taskRuntime is containerd's handler for the tasks that need more than a pod can say.
// kubelet reports it, which tells the service controller that the node is one of ours.
func (n *Node) taskRuntime() string {
	const program = "task-runtime"
	if !n.Engine.Has(program) {
		return ""
	}
	return fmt.Sprintf(`
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.slipway-task]
runtime_type = "io.containerd.runc.v2"
pod_annotations = ["slipway.dev/task-runtime"]
options = { SystemdCgroup = false, BinaryName = %q }
`, n.Engine.Path(program))
}

// swarmNames are the rules by which CoreDNS answers for names on a stack's
// network that are no DNS labels. The service controller spells them the same
// way. Each rule replaces one character, so a name may hold six of each.
func (n *Node) swarmNames() string {
	network := `\.net-[^.]+\.[^.]+\.svc\.` + regexp.QuoteMeta(n.Domain)
	rule := func(mode, pattern, replacement string) string {
		return fmt.Sprintf("\trewrite %s name regex ^%s%s)\\.$ %s answer auto\n", mode, pattern, network, replacement)
	}
	// A label grown past 63 characters would fail the query, and with it the resolver's search for an outside name.
	full := rule("stop", `(.{62,}`, "{1}")
	return rule("continue", `tasks\.(.+`, "{1}") +
		strings.Repeat(full+rule("continue", `([^_]*)_(.*`, "{1}-u-{2}"), 6) +
		strings.Repeat(full+rule("continue", `([^.]*)\.(.+`, "{1}-d-{2}"), 6)
}
