package wireguard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/roster"
)

// State says how far a machine has followed the settings.
type State string

// The states of a machine.
const (
	Off       State = "off"
	Changing  State = "changing"
	Encrypted State = "encrypted"
	Cut       State = "cut" // from some of the other machines' pods
	Failed    State = "failed"
	Down      State = "down"
)

// Standing describes one machine.
type Standing struct {
	Node           string         `json:"node"`
	State          State          `json:"state"`
	Message        string         `json:"message,omitempty"`
	Implementation Implementation `json:"implementation,omitempty"`
	PublicKey      string         `json:"publicKey,omitempty"`
	KeyCreated     time.Time      `json:"keyCreatedAt,omitzero"`
}

// Survey describes each member that other machines can reach. A one-machine cluster has none.
func Survey(ctx context.Context, r *roster.Roster, settings clusterapi.EncryptionSettings) ([]Standing, error) {
	machines, err := r.List(ctx)
	if err != nil {
		return nil, err
	}
	members, err := r.Members.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the cluster's members: %w", err)
	}
	nodes, err := r.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	up, annotations := map[string]bool{}, map[string]string{}
	for _, machine := range machines {
		up[machine.Name] = machine.State == roster.Ready
	}
	for _, node := range nodes.Items {
		annotations[node.Name] = node.Annotations[Annotation]
	}
	all := []Standing{}
	for _, member := range members.Items {
		if member.Spec.Address != "" && !member.Spec.Pending {
			all = append(all, standing(&member, annotations[member.Name], settings, up))
		}
	}
	return all, nil
}

func standing(member *clusterapi.ClusterMember, annotation string, settings clusterapi.EncryptionSettings, up map[string]bool) Standing {
	s := Standing{Node: member.Name}
	notice, err := ParseNotice(annotation)
	if err == nil && !notice.IsFrom(member.Name, member.Spec.Key) {
		notice, err = Notice{}, fmt.Errorf("its annotation %s was signed by another machine", Annotation)
	}
	if len(notice.Keys) > 0 {
		s.Implementation, s.PublicKey, s.KeyCreated = notice.Implementation, notice.Keys[0].Public, notice.Keys[0].Created
	}
	// A machine that is down is not the fault of those that miss it.
	thoseUp := func(names []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !up[name] }), ", ")
	}
	switch unreached, behind := thoseUp(notice.Unreached), thoseUp(notice.Behind); {
	case !up[member.Name]:
		s.State = Down
	case !settings.PodTraffic && annotation == "":
		s.State = Off
	case !settings.PodTraffic:
		s.State, s.Message = Changing, "it still encrypts"
	case annotation == "":
		s.State, s.Message = Changing, "it has published no key"
	case err != nil:
		s.State, s.Message = Cut, err.Error()
	case notice.Error != "" || len(notice.Keys) == 0:
		s.State, s.Message = Failed, notice.Error
	case unreached != "":
		s.State, s.Message = Cut, "it has no session with "+unreached
	case notice.Keys[0].Generation != settings.PodKeyGeneration:
		s.State, s.Message = Changing, "it has not made its next key"
	case behind != "":
		s.State, s.Message = Changing, "it keeps its older key for "+behind
	default:
		s.State = Encrypted
	}
	return s
}
