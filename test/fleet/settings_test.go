//go:build linux

package fleet_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/fleet"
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
