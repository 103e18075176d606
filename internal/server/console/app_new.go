package console

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/auth"
)

// openProjects returns the projects in which the visitor may create an application of any name.
func (v *visit) openProjects() (names []string) {
	for _, project := range v.Store.Projects.List() {
		if may(v, createApp, auth.Object(project.Name, "*")) {
			names = append(names, project.Name)
		}
	}
	return names
}

type newAppView struct{ Projects []string }

func loadNewApp(v *visit) (newAppView, error) {
	v.title = "New application"
	view := newAppView{v.openProjects()}
	if len(view.Projects) == 0 {
		return view, fault.Denied.Errorf("your roles do not let you create applications in any project")
	}
	return view, nil
}

func submitNewApp(v *visit) (outcome, error) {
	name := v.field("name")
	source := &v1alpha1.ApplicationSource{RepoURL: v.field("repo"), TargetRevision: v.field("revision"), Path: v.field("path"), Chart: v.field("chart")}
	if source.Chart == "" {
		source.Path = cmp.Or(source.Path, ".")
	}
	// A browser sends the lines of a text area with CRLF.
	if v.field("values") != "" {
		source.Helm = &v1alpha1.ApplicationSourceHelm{Values: strings.ReplaceAll(v.r.PostFormValue("values"), "\r\n", "\n")}
	}
	to := v1alpha1.ApplicationDestination{Namespace: cmp.Or(v.field("namespace"), name)}
	if cluster := cmp.Or(v.field("cluster"), v1alpha1.InClusterServer); strings.Contains(cluster, "://") {
		to.Server = cluster
	} else {
		to.Name = cluster
	}
	policy := &v1alpha1.SyncPolicy{}
	if v.ticked("create-namespace") {
		policy.SyncOptions = []string{"CreateNamespace=true"}
	}
	if mode := v.field("policy"); mode == "automated" {
		policy.Automated = &v1alpha1.SyncPolicyAutomated{}
	} else if mode == "enforced" {
		policy.Automated = &v1alpha1.SyncPolicyAutomated{Prune: new(true), SelfHeal: new(true)}
	}
	_, err := ask(v, createApp, &argo.ApplicationCreateRequest{Application: v1alpha1.Application{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ApplicationSpec{Project: v.field("project"), Source: source, Destination: to, SyncPolicy: policy},
	}})
	if err != nil && strings.Contains(err.Error(), "upsert") {
		err = fault.Exists.Errorf("an application named %s exists already: choose another name", name)
	}
	return outcome{Location: appPath(name), Notice: "Created " + name + "."}, err
}
