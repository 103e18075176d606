//go:build linux

package fleet_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/config"
	"slipway.dev/slipway/internal/fleet/pki"
	"slipway.dev/slipway/internal/source/sourcetest"
)

// TestRemainingSettings has the effects that no other scenario depends on.
func TestRemainingSettings(t *testing.T) {
	t.Parallel()
	r, address := newRig(t), freeAddress()
	c, registry := r.config, sourcetest.Registry(t, "uploader", "secret")
	r.write("logins", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registry, base64.StdEncoding.EncodeToString([]byte("uploader:secret"))))
	c.Requires.Credentials, c.Snapshot.UploadRegistry, c.Snapshot.UploadSchedule = []string{"logins"}, registry+"/state", "@every 1s"
	c.Node.PoolID, c.Node.Arch, c.Node.Tier = "gpu", "arm64", "large"
	r.nats(1, "always")
	r.daemon(address)
	r.agent("builder", "")
	r.env = append(r.env, "SLIPWAY_FLEET_CREDENTIALS="+r.credentials(fleet.RoleWorkspace, "shop"))
	r.nodesAre("Ready")

	r.until("an upload with the credentials", func() bool {
		return r.try("oras", "pull", "--plain-http", "--registry-config", "logins", registry+"/state:latest").Code == 0
	})
	for i, beyond := range []string{"--pool=default", "--arch=amd64", "--tier=standard", "--cpu=9", "--ram-gb=33", "--disk-gb=201"} {
		waiting := r.start("slipway", "fleet", "claim", fmt.Sprint("unused", i), beyond)
		waiting.prints("no node of this kind and size is registered")
	}
	r.run("slipway", "fleet", "claim", "certs", "--id=all", "--fleet=ci", "--pool=gpu", "--arch=arm64", "--tier=large", "--cpu=8", "--ram-gb=32", "--disk-gb=200")
	r.run("slipway", "fleet", "renew", "all")
	r.fails("has no claim", "slipway", "fleet", "release", "absent")
	r.fails("choose another", "slipway", "fleet", "claim", "unused", "--id=absent")

	for from, to := range map[string]string{"cert.pem": "tls.crt", "key.pem": "tls.key"} {
		r.write("fleet-daemon-tls/"+to, string(must(os.ReadFile(r.path("certs/"+from)))))
	}
	conn := must(tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true}))
	if name := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; conn.Close() != nil || !strings.HasPrefix(name, "shop/all/") {
		t.Errorf("the daemon serves the certificate %s, not the one in tls_secret_ref", name)
	}

	own := must(fleet.NewLogin())
	file := r.write("own.json", r.run("slipway", "fleet", "credentials", "workspace", "shop", "-c", "daemon.yaml", "--nats-creds", r.write("own.nk", own.Seed+"\r\n")))
	r.fails("Authorization Violation", "slipway", "fleet", "status", "--credentials", file)
	r.fails("daemon's own nkey", "slipway", "fleet", "credentials", "workspace", "shop", "-c", "daemon.yaml", "--nats-creds", "fleet-nkey")
}

func TestANewPolicyTakesEffectAtTheNextStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fails("file exists", "slipway", "fleet", "keygen", "fleet-nkey")
	r.run("slipway", "fleet", "keygen", "new-nkey")
	r.config.NATS.NKeyCredsRef = "new-nkey"
	r.root = must(fleet.RootOf(&config.Config{NATS: r.config.NATS, SecretsDir: r.dir}))
	r.nats(1, "always")
	r.operate()
	early := r.start("slipway", "fleet", "status")
	early.prints("Waiting for a fleet daemon")
	daemon := r.daemon(freeAddress())
	early.prints("NODE")
	spare := r.daemon(freeAddress())
	spare.prints("standing by")
	spare.stop(syscall.SIGTERM)
	r.agent("builder", "")
	shop, docs := r.client(fleet.RoleWorkspace, "shop"), r.client(fleet.RoleWorkspace, "docs")
	lease := must(shop.Acquire(t.Context(), oneCPU("held", 600), func(fleet.Claim) {}))

	daemon.stop(syscall.SIGTERM)
	c := r.config
	c.AccessPolicy = config.AccessPolicy{ClaimsAcceptedFrom: []string{"docs"}, Quotas: []config.Quota{{Workspace: "docs"}}}
	c.PKI.CACommonName, c.Requires.Credentials = "Renamed", []string{"mislaid"}
	c.Snapshot.UploadRegistry, c.Snapshot.UploadSchedule = sourcetest.Registry(t, "uploader", "secret")+"/state", "@every 1s"
	daemon = r.daemon(freeAddress())
	if err := lease.Keep(t.Context()); !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the claim of a workspace that is no longer accepted ends with %v", err)
	}
	if _, err := docs.Claim(t.Context(), oneCPU("a", 600)); err == nil || !strings.Contains(err.Error(), "quota of 0") {
		t.Errorf("a claim with a quota of 0 gives %v", err)
	}
	added, kept := strings.CutPrefix(r.status().CA, lease.Access.CA)
	if !kept || must(x509.ParseCertificate(pki.DER(added))).Subject.CommonName != "Renamed" {
		t.Errorf("want the old CA and a renamed one, got %s", added)
	}
	daemon.prints("requires.credentials: open " + r.path("mislaid"))
}

func TestNATSWithoutJetStreamIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	address := strings.TrimPrefix(r.config.NATS.URL, "nats://")
	r.start("nats-server", "--config", r.write("nats.conf", "listen: "+address+"\n"+r.run("slipway", "fleet", "credentials", "nats", "-c", r.save("f"))))
	r.listens(address)
	r.daemon(freeAddress()).prints("JetStream does not answer")
}
