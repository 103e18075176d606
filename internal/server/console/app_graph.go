package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

// maxSiblings is how many children of one object the graph draws. The unhealthy come first.
const maxSiblings = 24

// graphNode is an object with those that it owns.
type graphNode struct {
	ID, Kind, Name, Href string
	// Page is nil unless the object has one in another part of the console.
	Page *link
	// Health and Sync are nil where they do not apply.
	Health, Sync *state
	Tone         tone
	Facts        []string
	Children     []*graphNode
	// Retired counts the old revisions, and More the other children, that are not drawn.
	Retired, More int
}

func resourceQuery(ref v1alpha1.ResourceRef) string {
	return url.Values{"group": {ref.Group}, "version": {ref.Version}, "kind": {ref.Kind}, "namespace": {ref.Namespace}, "name": {ref.Name}}.Encode()
}

// pageOf returns an object's own page, which it has only if it exists and this server looks after it.
func pageOf(app *v1alpha1.Application, ref v1alpha1.ResourceRef) *link {
	to := app.Spec.Destination
	if ref.UID == "" || to.Server != v1alpha1.InClusterServer && to.Name != v1alpha1.InClusterName {
		return nil
	}
	switch ours := ref.Group == v1alpha1.GroupVersion.Group && ref.Namespace == app.Namespace; {
	case ours && ref.Kind == "Application":
		return &link{"Open the application", appPath(ref.Name)}
	case ours && ref.Kind == "ApplicationSet":
		return &link{"Open the set", "/sets/" + ref.Name}
	case ref.Group == slipway.GroupVersion.Group && ref.Kind == "StackService":
		return &link{"Open the service", "/services/" + ref.Namespace + "/" + ref.Name}
	}
	return nil
}

func objectID(group, kind, namespace, name string) string {
	return strings.Join([]string{group, kind, namespace, name}, "/")
}

func infoOf(n v1alpha1.ResourceNode, name string) string {
	for _, info := range n.Info {
		if info.Name == name {
			return info.Value
		}
	}
	return ""
}

func factsOf(n v1alpha1.ResourceNode) (facts []string) {
	if reason := infoOf(n, "Status Reason"); reason == "Running" {
		facts = append(facts, infoOf(n, "Containers")+" ready")
	} else if reason != "" {
		facts = append(facts, reason)
	}
	if restarts := infoOf(n, "Restart Count"); restarts != "" {
		facts = append(facts, "restarts: "+restarts)
	}
	if revision := infoOf(n, "Revision"); revision != "" && n.Kind == "ReplicaSet" {
		facts = append(facts, "revision "+strings.TrimPrefix(revision, "Rev:"))
	}
	return facts
}

func graphOf(app *v1alpha1.Application, nodes []v1alpha1.ResourceNode) []*graphNode {
	listed := map[string]v1alpha1.ResourceStatus{}
	for _, r := range app.Status.Resources {
		listed[objectID(r.Group, r.Kind, r.Namespace, r.Name)] = r
	}
	drawn, byUID := make([]*graphNode, len(nodes)), map[string]*graphNode{}
	for i, n := range nodes {
		g := &graphNode{
			ID: objectID(n.Group, n.Kind, n.Namespace, n.Name), Kind: n.Kind, Name: n.Name, Tone: good, Facts: factsOf(n),
			Href: appPath(app.Name) + "/resource?" + resourceQuery(n.ResourceRef), Page: pageOf(app, n.ResourceRef),
		}
		if n.UID == "" {
			g.Href = appPath(app.Name) + "/diff"
		}
		if r := listed[g.ID]; r.RequiresPruning && !r.Hook {
			g.Sync, g.Tone = &state{"To prune", drift}, drift
		} else if r.Status == v1alpha1.OutOfSync {
			g.Sync, g.Tone = new(stateOf(r.Status)), drift
		} else if r.Hook {
			g.Facts = append(g.Facts, "hook")
		}
		if n.Health != nil {
			g.Health = new(stateOf(n.Health.Status))
			g.Tone = worse(g.Tone, g.Health.Tone)
		}
		drawn[i], byUID[n.UID] = g, g
	}
	// Each node hangs from one parent, and the listed ones from none, so no cycle can be reached from a root.
	root := &graphNode{}
	for i, n := range nodes {
		parent := root
		if _, top := listed[drawn[i].ID]; !top {
			if at := slices.IndexFunc(n.ParentRefs, func(p v1alpha1.ResourceRef) bool { return p.UID != "" && byUID[p.UID] != nil }); at >= 0 {
				parent = byUID[n.ParentRefs[at].UID]
			}
		}
		parent.Children = append(parent.Children, drawn[i])
	}
	root.arrange(len(nodes))
	return root.Children
}

func worse(a, b tone) tone {
	if urgency[b] < urgency[a] {
		return b
	}
	return a
}

// arrange folds old revisions away, and puts first what needs attention and then what runs pods.
func (g *graphNode) arrange(limit int) {
	for _, child := range g.Children {
		child.arrange(maxSiblings)
	}
	all := len(g.Children)
	g.Children = slices.DeleteFunc(g.Children, func(c *graphNode) bool {
		return g.Kind != "" && (c.Kind == "ReplicaSet" || c.Kind == "ControllerRevision") && len(c.Children) == 0 && c.Tone == good
	})
	g.Retired = all - len(g.Children)
	slices.SortStableFunc(g.Children, func(a, b *graphNode) int {
		return cmp.Or(cmp.Compare(urgency[a.Tone], urgency[b.Tone]), cmp.Compare(min(len(b.Children), 1), min(len(a.Children), 1)))
	})
	if len(g.Children) > limit {
		g.Children, g.More = g.Children[:limit], len(g.Children)-limit
	}
}

// podReasons puts Kubernetes' reasons for a pod that does not run into plain words.
var podReasons = map[string]string{
	"CrashLoopBackOff":           "keeps crashing",
	"Error":                      "exited with an error",
	"OOMKilled":                  "ran out of memory",
	"ErrImagePull":               "cannot pull its image",
	"ImagePullBackOff":           "cannot pull its image",
	"ErrImageNeverPull":          "has no image on its node",
	"InvalidImageName":           "has an image name that is not valid",
	"CreateContainerConfigError": "lacks a Secret or ConfigMap that it needs",
	"CreateContainerError":       "cannot create its container",
	"RunContainerError":          "cannot start its program",
	"StartError":                 "cannot start its program",
	"Evicted":                    "was evicted from its node",
}

// explainPods puts the pods that fail ahead of the application's other problems, since they are their cause. Pods that fail alike are one problem.
func (a *appView) explainPods(nodes []v1alpha1.ResourceNode) {
	if a.Health.Tone == good {
		return
	}
	alike, order := map[string][]v1alpha1.ResourceNode{}, []string(nil)
	for _, n := range nodes {
		if words := podReasons[infoOf(n, "Status Reason")]; words != "" && n.Health != nil {
			if alike[words] = append(alike[words], n); len(alike[words]) == 1 {
				order = append(order, words)
			}
		}
	}
	var causes []problem
	for _, words := range order {
		pod := alike[words][0]
		p := problem{Tone: bad, Heading: "Pod " + pod.Name + " " + words, Detail: pod.Health.Message}
		// The application's own message about such a pod is the plainer one, and need not be said twice.
		if at := slices.IndexFunc(a.Problems, func(own problem) bool {
			return own.condition == "" && slices.ContainsFunc(alike[words], func(n v1alpha1.ResourceNode) bool { return strings.Contains(own.Detail, "pod "+n.Name) })
		}); at >= 0 {
			p.Detail, a.Problems = a.Problems[at].Detail, slices.Delete(a.Problems, at, at+1)
		} else if strings.HasPrefix(p.Detail, "back-off") {
			p.Detail = "Its program exits, and Kubernetes waits longer before each new start."
		}
		if others := len(alike[words]) - 1; others > 0 {
			p.Heading = "Each of " + plural(others+1, "pod") + " " + words
		}
		if a.May.Logs && !strings.Contains(words, "image") {
			p.Links = append(p.Links, link{"Read its log", a.Path + "/logs?pod=" + url.QueryEscape(pod.Name)})
		}
		p.Links = append(p.Links, link{"See its events", a.Path + "/resource?" + resourceQuery(pod.ResourceRef)})
		causes = append(causes, p)
	}
	a.Problems = append(causes, a.Problems...)
}
