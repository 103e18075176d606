package compose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// gap is keys that have no effect, and why.
type gap struct {
	// keys are paths with spaces between them. A * is any name, and lists are passed through.
	keys string
	why  string
	// but are the values that ask for nothing more than what happens anyway.
	but []string
}

const (
	noControl = "Kubernetes has no such setting for a pod"
	oneRange  = "each task has one address, from the cluster's range"
)

var gaps = []gap{
	{keys: "services.*.blkio_config services.*.cgroup_parent services.*.cpu_percent services.*.cpu_rt_period services.*.cpu_rt_runtime services.*.cpu_shares " +
		"services.*.device_cgroup_rules services.*.oom_kill_disable services.*.storage_opt",
		why: noControl, but: []string{"false"}},
	{keys: "services.*.cgroup services.*.uts", why: noControl, but: []string{"private", ""}},
	{keys: "services.*.userns_mode", why: noControl, but: []string{"host", ""}},
	{keys: "services.*.pid services.*.ipc", why: "only the host's can be shared, since each task is a pod", but: []string{"host", "private", "shareable", "", "<nil>"}},
	{keys: "services.*.mem_swappiness services.*.memswap_limit", why: "swap is a setting of the node"},
	{keys: "services.*.credential_spec services.*.isolation", why: "it is for Windows", but: []string{"default"}},
	{keys: "services.*.logging.driver", why: "logs are always the node's own", but: []string{"json-file", "local"}},
	{keys: "services.*.logging.options", why: "logs are always the node's own"},
	{keys: "services.*.pull_policy services.*.pull_refresh_after", why: "an image is pulled always, never or if it is missing", but: []string{"always", "never", "missing", "if_not_present"}},
	{keys: "services.*.use_api_socket services.*.provider services.*.models models", why: "it needs a Docker daemon or one of its plugins", but: []string{"false"}},
	{keys: "services.*.develop services.*.attach", why: "it is for the docker compose command", but: []string{"true"}},
	{keys: "services.*.pre_start", why: "a task has one container; use a service that depends_on waits for"},
	{keys: "services.*.post_start.user services.*.post_start.privileged services.*.post_start.working_dir services.*.post_start.environment " +
		"services.*.pre_stop.user services.*.pre_stop.privileged services.*.pre_stop.working_dir services.*.pre_stop.environment",
		why: "a hook runs as its task does", but: []string{"false"}},
	{keys: "services.*.external_links", why: "join the other service's network, and use its own name"},
	{keys: "services.*.gpus.device_ids services.*.gpus.options services.*.deploy.resources.reservations.devices.device_ids services.*.deploy.resources.reservations.devices.options",
		why: "the node's device plugin chooses and sets up GPUs"},
	{keys: "services.*.volumes.consistency", why: "it is for Docker Desktop", but: []string{"consistent"}},
	{keys: "services.*.volumes.bind.selinux", why: "Kubernetes does not relabel a node's files"},
	{keys: "services.*.mac_address services.*.networks.*.mac_address services.*.networks.*.ipv4_address services.*.networks.*.ipv6_address " +
		"services.*.networks.*.link_local_ips services.*.networks.*.interface_name services.*.networks.*.priority services.*.networks.*.gw_priority networks.*.ipam",
		why: oneRange, but: []string{"map[]", "map[driver:default]"}},
	{keys: "networks.*.enable_ipv6", why: oneRange, but: []string{"false"}},
	{keys: "networks.*.enable_ipv4", why: oneRange, but: []string{"true"}},
	{keys: "networks.*.driver networks.*.driver_opts services.*.networks.*.driver_opts", why: "every network is the cluster's own", but: []string{"overlay", "bridge", "default"}},
	{keys: "volumes.*.driver", why: "a volume is a claim of the cluster's storage", but: []string{"local"}},
	{keys: "secrets.*.driver secrets.*.driver_opts", why: "a secret is a Secret of the cluster"},
	{keys: "jobs", why: "nothing triggers them; use a service in the mode replicated-job, or a CronJob"},
}

func (l *loading) reportUnhonoured(written model) {
	for _, g := range gaps {
		for key := range strings.FieldsSeq(g.keys) {
			visit(map[string]any(written), strings.Split(key, "."), "", func(field string, value any) {
				if !slices.Contains(g.but, fmt.Sprint(value)) {
					l.warn("%s has no effect: %s", field, g.why)
				}
			})
		}
	}
}

// visit calls found with each value at a path.
func visit(value any, path []string, at string, found func(field string, value any)) {
	if len(path) == 0 {
		found(at[1:], value)
		return
	}
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			visit(item, path, at, found)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if path[0] == "*" || path[0] == key {
				visit(v[key], path[1:], at+"."+key, found)
			}
		}
	}
}
