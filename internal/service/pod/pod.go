// Package pod turns a task into a pod, and a pod's status into the task's. It makes no requests.
package pod

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/expand"
	"slipway.dev/slipway/internal/service/placement"
)

// LabelInternal marks a pod all of whose networks are internal.
const LabelInternal = "slipway.dev/internal"

const defaultStopGrace = 10 * time.Second

// reservedKey matches annotations that Kubernetes, its add-ons or Slipway would act on.
var reservedKey = regexp.MustCompile(`(^|\.)(kubernetes\.io|k8s\.io|cncf\.io|argoproj\.io|slipway\.dev)/`)

// Cluster is what a pod depends on in its cluster.
type Cluster struct {
	// Own says that the nodes are Slipway's, which honour more than a pod can say.
	Own bool
	// DNS is the address of cluster DNS, if it is known, and Domain its zone.
	DNS, Domain string
}

// Task is all that a pod is made from.
type Task struct {
	Cluster  Cluster
	Service  *slipway.StackService
	Task     *slipway.Task
	Template *slipway.TaskTemplate
	// Node is nil if the scheduler is to choose.
	Node     *placement.Node
	Internal bool
}

// Plan is a task's pod with the claims that must exist first.
type Plan struct {
	Pod    *corev1.Pod
	Claims []*corev1.PersistentVolumeClaim
	// Warnings name the fields that the pod does not honour.
	Warnings []string
}

type builder struct {
	Task
	Plan
	spec      *slipway.Container
	container *corev1.Container
	context   *expand.Context
	runtime   runtimeSettings
	err       error
}

// Build plans a task's pod.
func Build(t Task) (Plan, error) {
	c := &t.Template.Spec.Container
	b := &builder{Task: t, spec: c, context: t.Context()}
	b.Pod = &corev1.Pod{ObjectMeta: Owned(t.Service, t.Service.PodName(t.Task)), Spec: corev1.PodSpec{
		OS:                            &corev1.PodOS{Name: corev1.Linux},
		NodeSelector:                  map[string]string{corev1.LabelOSStable: string(corev1.Linux)},
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(seconds(c.StopGracePeriod.Or(defaultStopGrace)))),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		Containers: []corev1.Container{{
			Name: slipway.TaskContainer, Image: c.Image, ImagePullPolicy: corev1.PullPolicy(c.PullPolicy),
			Command: literal(c.Command), Args: literal(c.Args), WorkingDir: c.WorkingDir, TTY: c.TTY, Stdin: c.OpenStdin,
		}},
	}}
	b.container = &b.Pod.Spec.Containers[0]
	for _, name := range t.Service.Status.Current.Task.Container.PullSecrets {
		b.Pod.Spec.ImagePullSecrets = append(b.Pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if driver := t.Template.Spec.LogDriver; driver != nil && driver.Name != "" && driver.Name != "json-file" && driver.Name != "local" {
		b.warn("logging.driver %s is not used: logs stay on the node", driver.Name)
	}
	for _, part := range []func(){
		b.metadata, b.environment, b.schedule, b.resources, b.security, b.lifecycle, b.health, b.network, b.mounts, b.files, b.finishRuntime,
	} {
		part()
	}
	return b.Plan, b.err
}

// Owned gives the metadata of an object that goes with the service.
func Owned(service *slipway.StackService, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: service.Namespace, Labels: map[string]string{slipway.LabelService: service.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(service, slipway.GroupVersion.WithKind("StackService"))},
	}
}

// Context gives what the task's templates can name.
func (t Task) Context() *expand.Context {
	var c expand.Context
	spec := t.Service.Status.Current
	c.Service.ID, c.Service.Name, c.Service.Labels = slipway.ID(t.Service.UID), spec.Name, spec.Labels
	if t.Node != nil {
		c.Node.ID, c.Node.Hostname = t.Node.ID, t.Node.Name
		c.Node.Platform.OS, c.Node.Platform.Architecture = t.Node.OS, t.Node.Architecture
	}
	c.Task.ID, c.Task.Slot = t.Task.ID, strconv.Itoa(int(t.Task.Slot))
	if spec.Mode.Global() {
		c.Task.Slot = c.Node.ID
	}
	c.Task.Name = spec.Name + "." + c.Task.Slot + "." + c.Task.ID
	return &c
}

func (b *builder) expand(text string) string {
	expanded, err := b.context.Text(text, nil)
	b.err = errors.Join(b.err, err)
	return expanded
}

func (b *builder) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

// own reports whether the cluster is Slipway's, and otherwise warns that the field needs it to be.
func (b *builder) own(field string) bool {
	if !b.Cluster.Own {
		b.warn("%s is honoured only on Slipway's own clusters", field)
	}
	return b.Cluster.Own
}

func (b *builder) metadata() {
	b.Pod.Labels[slipway.LabelTask] = b.Task.Task.ID
	if !b.Service.Spec.Mode.Global() {
		b.Pod.Labels[slipway.LabelSlot] = b.context.Task.Slot
	}
	b.Pod.Annotations = map[string]string{}
	for key, value := range b.spec.Labels {
		if len(validation.IsQualifiedName(strings.ToLower(key))) == 0 && !reservedKey.MatchString(strings.ToLower(key)) {
			b.Pod.Annotations[key] = value
		}
	}
}

func (b *builder) environment() {
	index := map[string]int{}
	for _, entry := range b.spec.Env {
		name, value, set := strings.Cut(entry, "=")
		if !set {
			continue
		}
		variable := corev1.EnvVar{Name: name, Value: escape(b.expand(value))}
		if i, seen := index[name]; seen {
			b.container.Env[i] = variable
		} else {
			index[name], b.container.Env = len(b.container.Env), append(b.container.Env, variable)
		}
	}
}

// escape keeps Kubernetes from expanding $(NAME).
func escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func literal(words []string) (escaped []string) {
	for _, word := range words {
		escaped = append(escaped, escape(word))
	}
	return escaped
}

// seconds rounds up.
func seconds(d time.Duration) int32 { return int32(min(math.Ceil(d.Seconds()), math.MaxInt32)) }

func orDefault(mode *int32, fallback int32) *int32 { return cmp.Or(mode, &fallback) }
