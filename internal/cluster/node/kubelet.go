//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// Thresholds are sizes, not shares: a tenth of a laptop's disk is plenty of room.
// For the same reason images are collected by age or under pressure, not at 85%.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: %q
port: %d
readOnlyPort: 0
healthzPort: 0
tlsCertFile: %q
tlsPrivateKeyFile: %q
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: %q}
authorization: {mode: Webhook}
clusterDomain: %q
clusterDNS: [%q]
resolvConf: %q
cgroupRoot: %q
oomScoreAdj: %d
containerRuntimeEndpoint: unix://` + socket + `
volumePluginDir: ` + kubeletDir + `/volume-plugins
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
maxPods: 250
featureGates: {ContainerStopSignals: true}
allowedUnsafeSysctls: ["net.*", "kernel.shm*", "kernel.msg*", "kernel.sem", "fs.mqueue.*"]
serializeImagePulls: false
kubeAPIQPS: 500
kubeAPIBurst: 1000
evictionHard:
  memory.available: 100Mi
  nodefs.available: 500Mi
  imagefs.available: 500Mi
  nodefs.inodesFree: "10000"
evictionPressureTransitionPeriod: 30s
imageGCHighThresholdPercent: 100
imageMaximumGCAge: 168h
`

func (n *Node) kubelet(folder *pki.Folder) (supervisor.Component, error) {
	serving := folder.Pair("kubelet/serving", n.Credentials.Serving)
	config := folder.File("kubelet/config.yaml", fmt.Sprintf(kubeletConfig,
		n.Network.Address(), KubeletPort, serving, serving, folder.File("kubelet/client-ca.crt", n.Credentials.Clients),
		n.Domain, n.Network.Ranges.DNSAddress(), folder.File("kubelet/resolv.conf", n.resolvConf()),
		"/"+Cgroup(n.Dir), oomScore())+n.heartbeat())
	process := n.process(Kubelet,
		"--config="+config,
		"--kubeconfig="+folder.Kubeconfig("kubelet/client", n.Credentials.Kubelet),
		"--hostname-override="+n.Name,
		"--node-ip="+n.Network.Address().String(),
	)
	process.Enter = n.mounts.Enter

	// kubelet looks for registry credentials in its own folder, which is on disk.
	link := n.Dir.Path(Kubelet, "config.json")
	_ = os.Remove(link)
	linkErr := os.Symlink(folder.File("kubelet/registries.json", n.Registries.dockerConfig()), link)

	client, err := kubernetes.NewForConfig(n.Credentials.Kubelet.RESTConfig())
	since := time.Now().Truncate(time.Second)
	return supervisor.Component{
		Name:  Kubelet,
		Needs: append([]string{Images}, n.Needs...),
		Run:   process.Run,
		Stamp: supervisor.Stamp(n.Credentials.Kubelet.Trust, fmt.Sprint(n.Credentials.TokenEpoch)),
		Ready: func(ctx context.Context) error {
			node, err := client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			return reportedReady(node, since)
		},
	}, errors.Join(err, linkErr)
}

// heartbeat counts on kubelet renewing its lease after a quarter of its duration.
func (n *Node) heartbeat() string {
	if n.Heartbeat == 0 {
		return ""
	}
	return fmt.Sprintf("nodeStatusUpdateFrequency: %s\nnodeStatusReportFrequency: 5m\nnodeLeaseDurationSeconds: %.0f\n", n.Heartbeat, 4*n.Heartbeat.Seconds())
}

// reportedReady ignores what the node said before the cluster was last stopped.
func reportedReady(node *corev1.Node, since time.Time) error {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady || condition.LastHeartbeatTime.Time.Before(since) {
			continue
		}
		if condition.Status != corev1.ConditionTrue {
			return fmt.Errorf("the node is not ready: %s", condition.Message)
		}
		return nil
	}
	return errors.New("the node has not reported yet")
}

// resolvConf is for pods that ask for the node's DNS. The host's own file may
// name a loopback address, as systemd-resolved's does; cluster DNS can reach that.
func (n *Node) resolvConf() string {
	conf := "nameserver " + n.Network.Ranges.DNSAddress().String() + "\n"
	if search := host.ReadResolver().Search; len(search) > 0 {
		conf += "search " + strings.Join(search, " ") + "\n"
	}
	return conf
}

// oomScore is upstream's default where this process may lower a score, and otherwise the present one.
func oomScore() (score int) {
	if host.Capable(unix.CAP_SYS_RESOURCE) {
		return -999
	}
	present, _ := os.ReadFile("/proc/self/oom_score_adj")
	_, _ = fmt.Sscan(string(present), &score)
	return score
}
