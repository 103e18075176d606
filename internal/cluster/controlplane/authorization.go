//go:build linux

package controlplane

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

const authorizationConfig = `apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
%s- {type: Node, name: node}
- {type: RBAC, name: rbac}
- {type: ABAC, name: abac}
`

// Only requests of other machines go to the webhook. So this manager's own never wait for it, and it can ask the API server.
const membershipWebhook = `- type: Webhook
  name: membership
  webhook:
    timeout: 10s
    authorizedTTL: 1s
    unauthorizedTTL: 1s
    failurePolicy: Deny
    subjectAccessReviewVersion: v1
    matchConditionSubjectAccessReviewVersion: v1
    connectionInfo: {type: KubeConfigFile, kubeConfigFile: %q}
    matchConditions:
    - expression: "request.groups.exists(group, group.startsWith('%s') && group != '%s')"
`

// authorization puts the question of membership ahead of all rights, since Kubernetes cannot revoke a certificate.
func (c Config) authorization(folder *pki.Folder) (string, error) {
	webhook := ""
	if c.Ports.Authorizer != 0 {
		// With a certificate, the API server would drop the connection at each renewal, and deny the request that was on it.
		kubeconfig, err := pki.Access{Server: localURL(c.Ports.Authorizer), Trust: c.Keys.Serving.Bundle}.KubeconfigWithToken(c.AuthorizerToken)
		if err != nil {
			return "", err
		}
		webhook = fmt.Sprintf(membershipWebhook, folder.File("kube-apiserver/authorizer.kubeconfig", string(kubeconfig)), NodeGroupPrefix, NodeGroup(c.Key))
	}
	return folder.File("kube-apiserver/authorization.yaml", fmt.Sprintf(authorizationConfig, webhook)), nil
}

// Authorizer answers the API server. isMember is asked about the group that names a machine.
func (c Config) Authorizer(isMember func(ctx context.Context, group string) (bool, error)) (supervisor.Component, error) {
	identity, err := c.renewing(func(c Config) (pki.Access, error) {
		pair, err := c.Keys.Serving.Issue(c.own(pki.Subject{Name: Authorizer, Hosts: []string{loopback.String()}}))
		return pki.Access{Pair: pair}, err
	})
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := identity.Latest().Pair.TLS()
		return &certificate, err
	}}
	return supervisor.Component{Name: Authorizer, Run: func(ctx context.Context) error {
		socket, err := host.Listen("tcp", netip.AddrPortFrom(loopback, c.Ports.Authorizer))
		if err != nil {
			return err
		}
		server := &http.Server{
			Handler: review(c.AuthorizerToken, isMember), TLSConfig: config, ReadHeaderTimeout: 20 * time.Second,
			ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		}
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		return server.ServeTLS(socket.(net.Listener), "", "")
	}}, err
}

// review never allows: a member's rights are for the other authorizers to decide.
func review(token string, isMember func(context.Context, string) (bool, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "only the API server may ask", http.StatusUnauthorized)
			return
		}
		var asked authorizationv1.SubjectAccessReview
		if err := json.NewDecoder(io.LimitReader(r.Body, 1<<20)).Decode(&asked); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer := authorizationv1.SubjectAccessReview{TypeMeta: asked.TypeMeta}
		for _, group := range asked.Spec.Groups {
			if !strings.HasPrefix(group, NodeGroupPrefix) {
				continue
			}
			if member, err := isMember(r.Context(), group); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			} else if !member {
				answer.Status = authorizationv1.SubjectAccessReviewStatus{Denied: true, Reason: "the machine has been removed from the cluster"}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}
}
