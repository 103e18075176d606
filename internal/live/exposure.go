package live

import (
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// podSpecPaths are where the kinds that run pods keep the pod's spec.
var podSpecPaths = [][]string{{"spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}}

// Images returns the container images that an object runs.
func Images(object *unstructured.Unstructured) []string {
	var images []string
	for _, path := range podSpecPaths {
		for _, list := range []string{"initContainers", "containers"} {
			for _, container := range items(object.Object, append(slices.Clip(path), list)...) {
				if image, ok := container["image"].(string); ok {
					images = append(images, intern(image))
				}
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// URLs returns the addresses of an Ingress, and the links in an object's
// annotations. Only http and https pass, since clients show them as links.
func URLs(object *unstructured.Unstructured) []string {
	var links []string
	for key, value := range object.GetAnnotations() {
		if strings.HasPrefix(key, "link.argocd.argoproj.io/") {
			links = append(links, value)
		}
	}
	if KeyOf(object).Group == "networking.k8s.io" && object.GetKind() == "Ingress" {
		links = append(links, ingressURLs(object)...)
	}
	links = slices.DeleteFunc(links, func(link string) bool {
		u, err := url.Parse(link)
		return err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == ""
	})
	slices.Sort(links)
	return slices.Compact(links)
}

func ingressURLs(ingress *unstructured.Unstructured) []string {
	var links []string
	for _, rule := range items(ingress.Object, "spec", "rules") {
		host, _ := rule["host"].(string)
		scheme := "http://"
		for _, tls := range items(ingress.Object, "spec", "tls") {
			if hosts, _ := tls["hosts"].([]any); len(hosts) == 0 || slices.Contains(hosts, any(host)) {
				scheme = "https://"
			}
		}
		for _, route := range items(rule, "http", "paths") {
			path, _ := route["path"].(string)
			links = append(links, scheme+host+strings.TrimSuffix(path, "*"))
		}
	}
	return links
}

// items returns the maps in the list at a path.
func items(object map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	list, _ := value.([]any)
	var found []map[string]any
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			found = append(found, item)
		}
	}
	return found
}
