package roster

import (
	"fmt"
	"strings"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/pki"
)

// KeysAtRest is a word for how a manager keeps the cluster's keys, or "" for a worker.
func (n Node) KeysAtRest() string {
	switch {
	case n.Raft == nil:
		return ""
	case n.Lock == nil || !n.Lock.Encrypted:
		return "plain"
	case n.Lock.TPM:
		return "sealed by TPM"
	}
	return "locked"
}

// RotationDue returns the advice to rotate the authorities while a former manager knows their keys, or "".
func RotationDue(settings *clusterapi.ClusterSettings) string {
	former := settings.Status.Keys.FormerManagers()
	if len(former) == 0 || CAPending(settings) {
		return ""
	}
	return fmt.Sprintf("a former manager (%s) has held the keys of the authorities and the service accounts; replace them with 'slipway cluster ca rotate'", strings.Join(former, ", "))
}

// KeyWarnings says what an operator should do about the cluster's keys and certificates.
func KeyWarnings(settings *clusterapi.ClusterSettings, nodes []Node, now time.Time) (warnings []string) {
	keys := settings.Status.Keys
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if advice := RotationDue(settings); advice != "" {
		warn("%s", advice)
	}
	if keys.Message != "" {
		warn("a rotation cannot begin: %s", keys.Message)
	}
	if end := keys.RootExpires.Time; !end.IsZero() && end.Sub(now) < pki.LeafLifetime/2 {
		warn("an authority ends on %s; replace it with 'slipway cluster ca rotate'", end.Format(time.DateOnly))
	}
	for _, n := range nodes {
		switch expired := !n.Expires.IsZero() && n.Expires.Before(now); {
		case expired && n.State == Down:
			warn("the certificates of %s have expired; it gets new ones when it starts", n.Name)
		case expired:
			warn("the certificates of %s have expired; logs/supervisor.log on it says why they were not renewed", n.Name)
		}
		if n.Lock != nil && n.Lock.Message != "" {
			warn("autolock on %s: %s", n.Name, n.Lock.Message)
		} else if n.Lock != nil && settings.Spec.Encryption.Autolock && n.Lock.UnlockKeyGeneration != settings.Spec.Encryption.UnlockKeyGeneration {
			warn("%s still needs an earlier unlock key", n.Name)
		}
	}
	return warnings
}
