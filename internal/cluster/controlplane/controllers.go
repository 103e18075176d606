//go:build linux

package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

func (c Config) controllerManager(folder *pki.Folder) (supervisor.Component, error) {
	args, healthy, err := c.controller(folder, ControllerManager, c.Ports.ControllerManager)
	client, clientErr := c.SupervisorClient()
	clientSigner := folder.Pair("kube-controller-manager/client-signer", c.Keys.Client.Signer)
	servingSigner := folder.Pair("kube-controller-manager/serving-signer", c.Keys.Serving.Signer)
	process := c.process(ControllerManager, append(append(args, c.Tuning.controllerFlags()...),
		"--cluster-name="+cmp.Or(c.ClusterName, pki.DefaultName),
		"--use-service-account-credentials",
		"--root-ca-file="+folder.File("kube-controller-manager/serving-ca.crt", c.Keys.Serving.Bundle),
		"--service-account-private-key-file="+folder.File("kube-controller-manager/service-account.key", c.Keys.ServiceAccountKey),
		"--cluster-signing-kube-apiserver-client-cert-file="+clientSigner,
		"--cluster-signing-kube-apiserver-client-key-file="+clientSigner,
		"--cluster-signing-kubelet-client-cert-file="+clientSigner,
		"--cluster-signing-kubelet-client-key-file="+clientSigner,
		"--cluster-signing-kubelet-serving-cert-file="+servingSigner,
		"--cluster-signing-kubelet-serving-key-file="+servingSigner,
		// The default is a folder under /usr, which it would create.
		"--flex-volume-plugin-dir="+c.Dir.Path("run", "volume-plugins"),
	)...)
	return supervisor.Component{
		Name:  ControllerManager,
		Needs: []string{APIServer},
		Run:   process.Run,
		Stamp: supervisor.Stamp(c.Keys.Serving.Bundle, c.Keys.ServiceAccountKey),
		Ready: func(ctx context.Context) error {
			if err := healthy(ctx); err != nil {
				return err
			}
			// No pod is admitted before its namespace has this account.
			_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
			return err
		},
	}, errors.Join(err, clientErr)
}

func (c Config) scheduler(folder *pki.Folder) (supervisor.Component, error) {
	args, healthy, err := c.controller(folder, Scheduler, c.Ports.Scheduler)
	return supervisor.Component{
		Name: Scheduler, Needs: []string{APIServer}, Run: c.process(Scheduler, args...).Run, Ready: healthy, Stamp: supervisor.Stamp(c.Keys.Serving.Bundle),
	}, err
}

// controller returns the flags and the probe that the controller manager and the scheduler share.
func (c Config) controller(folder *pki.Folder, name string, port uint16) ([]string, func(context.Context) error, error) {
	access, err := c.Access("system:" + name)
	kubeconfig := folder.Kubeconfig(name+"/client", access)
	serving := folder.Issue(name+"/serving", c.Keys.Serving, c.own(pki.Subject{Name: name, Hosts: []string{loopback.String()}}))
	return []string{
		"--kubeconfig=" + kubeconfig,
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
		"--authentication-skip-lookup",
		"--client-ca-file=" + folder.File(name+"/client-ca.crt", c.Keys.Client.Bundle),
		"--bind-address=" + loopback.String(),
		fmt.Sprint("--secure-port=", port),
		"--tls-cert-file=" + serving,
		"--tls-private-key-file=" + serving,
		"--profiling=false",
		// With one manager, an election would only make each restart wait for the old lease.
		fmt.Sprint("--leader-elect=", c.Peer.IsValid()),
		// The API server's priority and fairness does the limiting.
		"--kube-api-qps=5000",
		"--kube-api-burst=10000",
	}, probe(access, localURL(port)+"/healthz"), err
}
