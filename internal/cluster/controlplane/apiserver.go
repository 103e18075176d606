//go:build linux

package controlplane

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

const (
	frontProxyUser = "front-proxy-client"
	// The API server keeps a connection to a kubelet or an aggregated API for up to five minutes after a renewal.
	shortestOutbound = 20 * time.Minute
)

// supervisorPolicy lets the supervisor make the first role bindings, and make them again if they are deleted.
const supervisorPolicy = `{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": ` +
	`{"user": "` + SupervisorUser + `", "apiGroup": "*", "namespace": "*", "resource": "*", "nonResourcePath": "*"}}` + "\n"

func (c Config) apiServer(folder *pki.Folder) (supervisor.Component, error) {
	hosts := append([]string{
		"localhost", loopback.String(), c.ServiceRange.Addr().Next().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + Domain,
	}, c.Hosts...)
	// Endpoints may not be loopback addresses, and with no node nothing would call them.
	bind, advertise, reconciler := loopback, loopback, "none"
	if c.Bind.IsValid() {
		bind = c.Bind
	}
	if c.Advertise.IsValid() {
		advertise, reconciler = c.Advertise, "lease"
		hosts = append(hosts, advertise.String())
	}
	serving := folder.Issue("kube-apiserver/serving", c.Keys.Serving, c.own(pki.Subject{Name: APIServer, Hosts: hosts}))
	etcdClient := folder.Issue("kube-apiserver/etcd", c.Keys.Etcd, c.own(pki.Subject{Name: APIServer, Client: true}))
	kubeletClient := folder.Issue("kube-apiserver/kubelet", c.Keys.Client, c.own(pki.Subject{Name: kubeletClientUser, Client: true, Lifetime: shortestOutbound}))
	proxyClient := folder.Issue("kube-apiserver/front-proxy", c.Keys.FrontProxy, c.own(pki.Subject{Name: frontProxyUser, Client: true, Lifetime: shortestOutbound}))
	authorization, authorizationErr := c.authorization(folder)
	encryption := encryptionConfig(c.Keys.SecretKeys)

	process := c.process(APIServer,
		"--bind-address="+bind.String(),
		fmt.Sprint("--secure-port=", c.Ports.API),
		"--advertise-address="+advertise.String(),
		"--endpoint-reconciler-type="+reconciler,
		"--service-cluster-ip-range="+c.ServiceRange.String(),
		"--tls-cert-file="+serving,
		"--tls-private-key-file="+serving,

		"--anonymous-auth=false",
		"--client-ca-file="+folder.File("kube-apiserver/client-ca.crt", c.Keys.Client.Bundle+c.Keys.NodeRoots),
		"--authorization-config="+authorization,
		"--authorization-policy-file="+folder.File("kube-apiserver/policy.jsonl", supervisorPolicy),
		"--enable-admission-plugins=NodeRestriction",
		"--allow-privileged=true",
		"--feature-gates=ContainerStopSignals=true",
		"--profiling=false",

		"--etcd-servers="+localURL(c.Ports.Etcd),
		"--etcd-cafile="+folder.File("kube-apiserver/etcd-ca.crt", c.Keys.Etcd.Bundle),
		"--etcd-certfile="+etcdClient,
		"--etcd-keyfile="+etcdClient,
		"--encryption-provider-config="+folder.File("kube-apiserver/encryption.yaml", encryption),

		"--service-account-issuer=https://kubernetes.default.svc."+Domain,
		"--service-account-signing-key-file="+folder.File("kube-apiserver/service-account.key", c.Keys.ServiceAccountKey),
		"--service-account-key-file="+folder.File("kube-apiserver/service-account.pub", c.Keys.ServiceAccountBundle),

		"--kubelet-certificate-authority="+folder.File("kube-apiserver/serving-ca.crt", c.Keys.Serving.Bundle+c.Keys.NodeRoots),
		"--kubelet-client-certificate="+kubeletClient,
		"--kubelet-client-key="+kubeletClient,
		"--kubelet-preferred-address-types=InternalIP",

		"--requestheader-client-ca-file="+folder.File("kube-apiserver/front-proxy-ca.crt", c.Keys.FrontProxy.Bundle),
		"--requestheader-allowed-names="+frontProxyUser,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file="+proxyClient,
		"--proxy-client-key-file="+proxyClient,

		// Without these, one open watch holds up a stop for a minute.
		"--shutdown-watch-termination-grace-period=1s",
		"--shutdown-send-retry-after=true",
	)
	access, err := c.Access(SupervisorUser)
	return supervisor.Component{
		Name:  APIServer,
		Needs: []string{Etcd},
		Run:   process.Run,
		Ready: probe(access, localURL(c.Ports.API)+"/readyz"),
		Stamp: supervisor.Stamp(c.Keys.Serving.Bundle, c.Keys.Client.Bundle, c.Keys.Etcd.Bundle, c.Keys.FrontProxy.Bundle, c.Keys.NodeRoots,
			c.Keys.ServiceAccountKey, c.Keys.ServiceAccountBundle, encryption),
	}, errors.Join(err, authorizationErr)
}

// encryptionConfig has no identity provider: no Secret was ever stored in the clear.
func encryptionConfig(keys []pki.SecretKey) string {
	var config strings.Builder
	config.WriteString(`apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - secretbox:
      keys:
`)
	for _, key := range keys {
		fmt.Fprintf(&config, "      - {name: %q, secret: %q}\n", key.Name, base64.StdEncoding.EncodeToString(key.Secret))
	}
	return config.String()
}
