package console

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/service/manage"
	"slipway.dev/slipway/internal/service/placement"
)

func nodes() section {
	return section{Label: "Nodes", Icon: "nodes", pages: []page{
		{path: "/nodes", render: show("nodes", loadNodeList), every: 3 * time.Second},
		{path: "/nodes/{name}", render: show("node", loadNode), every: 3 * time.Second},
		{path: "/cluster", render: show("cluster-settings", loadClusterSettings)},
	}, forms: []form{
		{path: "/nodes/{name}", row: rowChange, submit: submitNodeChange},
		{path: "/cluster", row: rowChange, submit: submitClusterSettings},
	}}
}

type nodeView struct {
	manage.Node
	State    state
	Problems []problem
	// Size is "" for a visitor who may see only a node's name and state.
	Size  string
	Tasks []nodeTask
	// Place is the node's in etcd, and Attestation is unset unless Slipway runs the node.
	Place, Attestation state
	MayChange          bool
}

type nodeTask struct {
	taskView
	Path string
}

var nodeHeadings = map[corev1.NodeConditionType]string{
	corev1.NodeReady:              "It cannot run pods",
	corev1.NodeMemoryPressure:     "It is short of memory",
	corev1.NodeDiskPressure:       "It is short of disk space",
	corev1.NodePIDPressure:        "It has too many processes",
	corev1.NodeNetworkUnavailable: "Its network is not set up",
}

func viewOfNode(node manage.Node) *nodeView {
	view := &nodeView{Node: node, State: stateOf("Ready")}
	switch {
	case node.Down:
		view.State = stateOf("Down")
	case !node.Ready:
		view.State = state{"Not ready", bad}
	case node.Availability == placement.Pause:
		view.State = state{"Paused", paused}
	case node.Availability == placement.Drain:
		view.State = state{"Drained", paused}
	}
	for _, c := range node.Object.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
			view.Problems = append(view.Problems, problem{Tone: bad, Heading: nodeHeadings[c.Type], Detail: c.Message})
		} else if heading := nodeHeadings[c.Type]; heading != "" && c.Type != corev1.NodeReady && c.Status == corev1.ConditionTrue {
			view.Problems = append(view.Problems, problem{Tone: warn, Heading: heading, Detail: c.Message})
		}
	}
	view.addMachine()
	if cpu := node.Capacity[corev1.ResourceCPU]; cpu > 0 {
		view.Size = fmt.Sprintf("%.3g CPU, %.1f GiB", float64(cpu)/1e9, float64(node.Capacity[corev1.ResourceMemory])/(1<<30))
	}
	return view
}

var machineTones = map[string]tone{"leader": good, "reachable": good, "unreachable": bad, "attested": good, "unattested": unknown, "failed": bad}

// addMachine adds what the managers know.
func (view *nodeView) addMachine() {
	m := view.Machine
	if m.Key == "" {
		return
	}
	badge := func(word string) state { return state{stateOf(word).Word, cmp.Or(machineTones[word], busy)} }
	view.Role, view.Attestation = string(m.Role), badge(string(m.Attestation.State))
	view.Address, _ = netip.ParseAddr(m.Address)
	if place := m.ManagerStatus(); place != "" {
		view.Place = badge(place)
	}
	if m.State == roster.Pending || m.State == roster.Joining {
		view.State = badge(string(m.State))
	}
	if m.State == roster.Pending {
		view.Problems = append(view.Problems, problem{Tone: warn, Heading: "It waits for approval", Detail: "Compare its key with the one that the machine printed."})
	}
	if m.Raft != nil && m.Raft.Message != "" {
		view.Problems = append(view.Problems, problem{Tone: warn, Heading: "Its part in the quorum is held up", Detail: m.Raft.Message})
	}
	if !m.Expires.IsZero() && m.Expires.Before(time.Now()) {
		view.Problems = append(view.Problems, problem{Tone: bad, Heading: "Its certificates have expired", Detail: "It gets new ones once it runs and reaches a manager."})
	}
	if m.Lock != nil && m.Lock.Message != "" {
		view.Problems = append(view.Problems, problem{Tone: warn, Heading: "Autolock is not as set", Detail: m.Lock.Message})
	}
	if m.Attestation.State == clusterapi.AttestationFailed {
		view.Problems = append(view.Problems, problem{Tone: bad, Heading: "It no longer attests", Detail: m.Attestation.Message})
	}
}

// allNodes returns the nodes that the visitor may see, each with its tasks of the services that the visitor may see.
func (v *visit) allNodes() ([]*nodeView, error) {
	session, all, err := v.allServices()
	if err != nil {
		return nil, err
	}
	listed, waiting, err := session.Machines(v)
	for _, m := range waiting {
		listed = append(listed, manage.Node{Node: placement.Node{Name: m.Name, Availability: placement.Active}, Object: &corev1.Node{}, Machine: m})
	}
	if fault.KindOf(err) == fault.Denied {
		return nil, nil
	}
	views, byName := make([]*nodeView, len(listed)), map[string]*nodeView{}
	for i, node := range listed {
		views[i] = viewOfNode(node)
		byName[node.Name], views[i].MayChange = views[i], v.mayOperate(session.Roster)
	}
	for _, service := range all {
		for _, task := range service.Tasks() {
			if node := byName[task.Node]; node != nil && !task.State.Ended() {
				node.Tasks = append(node.Tasks, nodeTask{viewOfTask(task), servicePath(service)})
			}
		}
	}
	return views, err
}

type nodeList struct {
	listing[*nodeView]
	Problems []problem
}

// keyProblems are those of the whole cluster, for a visitor who may read its settings.
func (v *visit) keyProblems() (problems []problem) {
	session, err := v.swarm()
	if err != nil {
		return nil
	}
	settings, err := session.Roster.Settings(v)
	if err != nil {
		return nil
	}
	for _, warning := range roster.KeyWarnings(settings, nil, time.Now()) {
		problems = append(problems, problem{Tone: warn, Heading: "The cluster's keys need attention", Detail: warning})
	}
	if rotation := settings.Status.Keys.Rotation; rotation != nil {
		problems = append(problems, problem{Tone: busy, Heading: "The cluster's keys are being rotated", Detail: rotation.String()})
	}
	return problems
}

func loadNodeList(v *visit) (nodeList, error) {
	v.title = "Nodes"
	all, err := v.allNodes()
	return nodeList{listOf(v, all, func(n *nodeView) (tone, []string) {
		texts, t := []string{n.Name, n.Role, n.State.Word, n.Place.Word, n.Attestation.Word, n.Address.String()}, n.State.Tone
		for name, value := range n.Labels {
			texts = append(texts, name+"="+value)
		}
		if len(n.Problems) > 0 {
			t = worse(t, warn)
		}
		return t, texts
	}), v.keyProblems()}, err
}

func loadNode(v *visit) (*nodeView, error) {
	all, err := v.allNodes()
	for _, node := range all {
		if node.Name == v.r.PathValue("name") {
			v.title = node.Name
			return node, nil
		}
	}
	return nil, cmp.Or(err, fault.ErrDenied)
}
