package docker

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/api/types/swarm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/manage"
)

// networks is what a call knows of them, to give their IDs.
type networks []manage.Network

func (all networks) writing(namespace string) writing {
	return writing{networkID: func(name string) string {
		if i := slices.IndexFunc(all, func(n manage.Network) bool { return n.Namespace == namespace && n.Name == name }); i >= 0 {
			return all[i].ID
		}
		return name
	}}
}

func metaOf(object metav1.Object, version uint64) swarm.Meta {
	created := object.GetCreationTimestamp().UTC()
	meta := swarm.Meta{Version: swarm.Version{Index: version}, CreatedAt: created, UpdatedAt: created}
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(meta.UpdatedAt) {
			meta.UpdatedAt = entry.Time.UTC()
		}
	}
	return meta
}

func serviceOut(s manage.Service, w writing) swarm.Service {
	current, previous := s.Specs()
	status := s.Status
	out := swarm.Service{ID: s.ID, Meta: metaOf(s, s.Version()), Spec: w.service(current)}
	out.Endpoint = swarm.Endpoint{Spec: *out.Spec.EndpointSpec, Ports: mapped(status.Ports, portOut)}
	if previous != nil {
		out.PreviousSpec = new(w.service(previous))
	}
	if status.UpdatedAt != nil && s.Observed() {
		out.UpdatedAt = status.UpdatedAt.UTC()
	}
	if update := status.Update; update != nil && s.Observed() {
		out.UpdateStatus = &swarm.UpdateStatus{State: swarm.UpdateState(update.State), StartedAt: new(update.StartedAt.UTC()), Message: update.Message}
		if update.CompletedAt != nil {
			out.UpdateStatus.CompletedAt = new(update.CompletedAt.UTC())
		}
		if update.Cause != "" && !strings.Contains(update.Message, update.Cause) {
			out.UpdateStatus.Message += ": " + update.Cause
		}
	}
	desired := status.Desired
	if !current.Mode.Global() {
		desired = *cmp.Or(current.Replicas, new(int32(1)))
	}
	out.ServiceStatus = &swarm.ServiceStatus{RunningTasks: uint64(status.Running), DesiredTasks: uint64(desired)}
	if current.Mode.Job() {
		out.JobStatus = &swarm.JobStatus{JobIteration: swarm.Version{Index: uint64(status.Iteration)}, LastExecution: out.UpdatedAt}
		if !s.Observed() && len(status.Tasks) > 0 {
			out.JobStatus.JobIteration.Index++
		}
		left := max(desired-status.Completed, 0)
		out.ServiceStatus.CompletedTasks, out.ServiceStatus.DesiredTasks = uint64(status.Completed), uint64(min(left, *cmp.Or(current.MaxConcurrent, &left)))
	}
	return out
}

func listServices(c *call) error {
	services, err := c.session.Services(c)
	if err != nil {
		return err
	}
	services, err = filtered(c, services, tests[manage.Service]{
		"id":      func(s manage.Service, id string) bool { return strings.HasPrefix(s.ID, id) },
		"name":    func(s manage.Service, name string) bool { return strings.HasPrefix(s.Spec.Name, name) },
		"mode":    func(s manage.Service, mode string) bool { return string(s.Spec.Mode) == mode },
		"runtime": func(_ manage.Service, runtime string) bool { return runtime == string(swarm.RuntimeContainer) },
		"label":   func(s manage.Service, label string) bool { return hasLabel(s.Spec.Labels, label) },
	})
	if err != nil {
		return err
	}
	known, err := c.session.Networks(c)
	if err != nil {
		return err
	}
	return replyList(c, services, func(s manage.Service) swarm.Service { return serviceOut(s, networks(known).writing(s.Namespace)) })
}

func inspectService(c *call) error {
	service, err := c.session.Service(c, c.id())
	if err != nil {
		return err
	}
	known, err := c.session.Networks(c)
	if err != nil {
		return err
	}
	w := networks(known).writing(service.Namespace)
	w.defaults = c.flag("insertDefaults")
	return c.reply(serviceOut(service, w))
}

// registryAuth is empty if the client has sent none. As in Docker, so is one that cannot be read.
func (c *call) registryAuth() registry.AuthConfig {
	config, _ := authconfig.Decode(c.r.Header.Get(registry.AuthHeader))
	return value(config)
}

// readSpec returns the request's service, and its login for the image's registry, if any.
func (c *call) readSpec() (spec slipway.ServiceSpec, login *manage.Login, warnings []string, err error) {
	var in struct {
		swarm.ServiceSpec
		// Networks is where older programs put them.
		Networks []swarm.NetworkAttachmentConfig
	}
	if err := c.decode(&in); err != nil {
		return spec, nil, nil, err
	}
	if len(in.TaskTemplate.Networks) == 0 {
		in.TaskTemplate.Networks = in.Networks
	}
	var r reading
	spec, auth := r.service(in.ServiceSpec), c.registryAuth()
	if auth.Password != "" {
		login = &manage.Login{Username: auth.Username, Password: auth.Password}
	}
	r.ignore(login == nil && auth.IdentityToken+auth.RegistryToken != "", "The registry's token", "a node can only sign in with a name and a password")
	// Kubernetes may quote any value of the spec.
	c.WithholdError()
	return spec, login, r.warnings, r.err
}

func createService(c *call) error {
	spec, login, warnings, err := c.readSpec()
	if err != nil {
		return err
	}
	spec.Name = cmp.Or(spec.Name, "service_"+strings.ToLower(rand.Text()[:8]))
	service, err := c.session.CreateService(c, spec, login)
	if err != nil {
		return err
	}
	c.Notef("created service %s", spec.Name)
	return c.created(swarm.ServiceCreateResponse{ID: service.ID, Warnings: append(warnings, service.Status.Warnings...)})
}

func updateService(c *call) error {
	version, err := c.version()
	if err != nil {
		return err
	}
	spec, login, warnings, err := c.readSpec()
	if err != nil {
		return err
	}
	service, err := c.session.Service(c, c.id())
	if err != nil {
		return err
	}
	switch rollback := c.r.URL.Query().Get("rollback"); rollback {
	case "", "none":
		current, _ := service.Specs()
		keepOwn(&spec, current)
		service, err = c.session.UpdateService(c, service.ID, version, spec, login)
		c.Notef("updated service %s", spec.Name)
	case "previous":
		service, err = c.session.RollbackService(c, service.ID, version)
		c.Notef("rolled back service %s", spec.Name)
	default:
		err = fault.Invalid.Errorf("unrecognized rollback option %.40q", rollback)
	}
	if err != nil {
		return err
	}
	return c.reply(swarm.ServiceUpdateResponse{Warnings: append(warnings, service.Status.Warnings...)})
}

func removeService(c *call) error {
	service, err := c.session.RemoveService(c, c.id())
	if err != nil {
		return err
	}
	c.Notef("removed service %s", service.Spec.Name)
	return c.reply(struct{}{})
}
