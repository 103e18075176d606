package app_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/source/sourcetest"
)

// meta returns metadata with annotations, each given as "name: value" with Argo CD's prefix left out.
func meta(name string, annotations []string) string {
	text := "metadata:\n  name: " + name + "\n  annotations:\n"
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, ": ")
		if !strings.Contains(key, "/") {
			key = "argocd.argoproj.io/" + key
		}
		text += fmt.Sprintf("    %s: %q\n", key, value)
	}
	return text
}

func configMap(name, value string, annotations ...string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\n%sdata: {value: %q}\n", meta(name, annotations), value)
}

func deployment(name string, replicas int, container string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: web, %[3]s}]
`, name, replicas, container)
}

// pod runs until the test ends it with finish: these control planes have no node.
func pod(name string, annotations ...string) string {
	return "---\napiVersion: v1\nkind: Pod\n" + meta(name, annotations) + "spec: {restartPolicy: Never, containers: [{name: main, image: hook}]}\n"
}

func claim(name string) string {
	return "---\napiVersion: v1\nkind: PersistentVolumeClaim\n" + meta(name, []string{"ignore-healthcheck: true"}) +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}\n"
}

// widgets defines the kind Widget in a group of the world's own.
const widgets = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer}, note: {type: string}}}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func widget(name, spec string) string {
	return "---\napiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

// locate resolves a name such as "Deployment.apps/web" in the world's namespace, or "ConfigMap/other/name".
func (w *world) locate(name string) (live.Kind, live.Key) {
	w.Helper()
	parts := strings.Split(w.expand(name), "/")
	kindName := schema.ParseGroupKind(parts[0])
	kind, served := must(w.client.Catalog(w.Context())).Kind(kindName, "")
	if !served {
		w.until("the kind "+parts[0], func() error {
			if kind, served = must(w.client.Rediscover(w.Context(), time.Now())).Kind(kindName, ""); !served {
				return errNotYet
			}
			return nil
		})
	}
	key := live.Key{Group: kind.Group, Kind: kind.Kind, Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		key.Namespace = parts[1]
	} else if kind.Namespaced {
		key.Namespace = w.ns
	}
	return kind, key
}

// object returns a live object, or nil.
func (w *world) object(name string) *unstructured.Unstructured {
	kind, key := w.locate(name)
	return must(w.client.Get(w.Context(), kind, key))
}

// field returns the text of a value in a live object; a step of the path may be a list index.
func (w *world) field(name, path string) string {
	object := w.object(name)
	if object == nil {
		return "<no object>"
	}
	var value any = object.Object
	for step := range strings.SplitSeq(path, " ") {
		switch current := value.(type) {
		case map[string]any:
			value = current[step]
		case []any:
			if value = nil; int(step[0]-'0') < len(current) {
				value = current[step[0]-'0']
			}
		}
	}
	return fmt.Sprint(value)
}

func (w *world) value(name string) string { return w.field("ConfigMap/"+name, "data value") }

func (w *world) awaitField(name, path, want string) {
	w.Helper()
	w.until(name+" "+path, func() error {
		if got := w.field(name, path); got != want {
			return fmt.Errorf("it is %s, want %s", got, want)
		}
		return nil
	})
}

func (w *world) awaitValue(name, want string) {
	w.Helper()
	w.awaitField("ConfigMap/"+name, "data value", want)
}

func (w *world) awaitAbsent(name string) {
	w.Helper()
	w.awaitField(name, "kind", "<no object>")
}

func (w *world) awaitObject(name string) (found *unstructured.Unstructured) {
	w.Helper()
	w.until(name, func() error {
		if found = w.object(name); found == nil || found.GetDeletionTimestamp() != nil {
			return errNotYet
		}
		return nil
	})
	return found
}

func (w *world) wantPresent(name string, want bool) {
	w.Helper()
	object := w.object(name)
	w.want("the presence of "+name, object != nil && object.GetDeletionTimestamp() == nil, want)
}

// edit changes a live object as a person or another controller would.
func (w *world) edit(manager, name, patch string) {
	kind, key := w.locate(name)
	patchType := types.StrategicMergePatchType
	if strings.Contains(kind.Group, ".") {
		patchType = types.MergePatchType
	}
	must(w.client.Patch(w.Context(), manager, kind, key, patchType, must(yaml.YAMLToJSON([]byte(w.expand(patch))))))
}

func (w *world) setStatus(name, status string) {
	w.Helper()
	kind, key := w.locate(name)
	sourcetest.Must(w, live.Do(w.Context(), w.client.Request(http.MethodPatch, kind, key.Namespace).Name(key.Name).SubResource("status").
		SetHeader("Content-Type", string(types.MergePatchType)).Body(must(yaml.YAMLToJSON([]byte("status: "+status)))), nil))
}

// finish ends a pod, once it exists, as a kubelet would.
func (w *world) finish(name, phase string) {
	w.Helper()
	w.awaitField("Pod/"+name, "status phase", "Pending")
	w.setStatus("Pod/"+name, "{phase: "+phase+", message: ended as "+phase+"}")
}

// put creates objects as a manager. Without a namespace they go to the world's.
func (w *world) put(manager, manifests string) {
	w.Helper()
	for manifest := range strings.SplitSeq(strings.TrimPrefix(w.expand(manifests), "---\n"), "\n---\n") {
		object := &unstructured.Unstructured{}
		sourcetest.Must(w, yaml.Unmarshal([]byte(manifest), &object.Object))
		kind, key := w.locate(object.GroupVersionKind().GroupKind().String() + "/" + object.GetName())
		if object.GetNamespace() == "" {
			object.SetNamespace(key.Namespace)
		}
		must(w.client.Write(w.Context(), http.MethodPost, manager, kind, object))
	}
}

func (w *world) remove(name string) {
	w.Helper()
	kind, key := w.locate(name)
	sourcetest.Must(w, w.client.Delete(w.Context(), kind, key, w.object(name).GetUID(), metav1.DeleteOptions{}))
}

// configure writes argocd-cm, and returns once the server has loaded it.
func (w *world) configure(data string) {
	before := w.delivery.Binder.Settings()
	w.put("admin", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm, namespace: $NS-server}\ndata:\n"+data)
	w.until("the settings", func() error {
		if w.delivery.Binder.Settings() == before {
			return errNotYet
		}
		return nil
	})
}

func (w *world) project(spec string) {
	w.put("admin", "apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {name: team, namespace: $NS-server}\nspec: "+spec)
}

// podsOf returns the names of the pods with a label, once there are so many.
func (w *world) podsOf(selector string, count int) (names []string) {
	w.Helper()
	w.until("pods with "+selector, func() error {
		names = nil
		for _, p := range must(w.kube.CoreV1().Pods(w.ns).List(w.Context(), metav1.ListOptions{LabelSelector: selector})).Items {
			names = append(names, p.Name)
		}
		if len(names) != count {
			return fmt.Errorf("there are %v", names)
		}
		return nil
	})
	return names
}

func (a application) approve() {
	a.patch(`metadata: {annotations: {argocd.argoproj.io/deletion-approved: "` + time.Now().UTC().Format(time.RFC3339) + `"}}`)
}

var (
	listAll = metav1.ListOptions{}
	getOne  = metav1.GetOptions{}
)

// wantNoTrace fails the test if a secret shows in any of the values.
func (w *world) wantNoTrace(secret string, values ...any) {
	w.Helper()
	for i, value := range values {
		text := string(must(yaml.Marshal(value)))
		if strings.Contains(text, secret) || strings.Contains(text, base64.RawStdEncoding.EncodeToString([]byte(secret[:len(secret)/3*3]))) {
			w.Errorf("value %d shows the secret:\n%s", i, text)
		}
	}
}

// bind gives a pod a node, as the scheduler would.
func (w *world) bind(name string) {
	w.Helper()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Kind: "Node", Name: "nowhere"}}
	sourcetest.Must(w, w.kube.CoreV1().Pods(w.ns).Bind(w.Context(), binding, metav1.CreateOptions{}))
}

// kill removes a pod that no kubelet would.
func (w *world) kill(name string) {
	w.Helper()
	if err := w.kube.CoreV1().Pods(w.ns).Delete(w.Context(), name, *metav1.NewDeleteOptions(0)); !apierrors.IsNotFound(err) {
		sourcetest.Must(w, err)
	}
}
