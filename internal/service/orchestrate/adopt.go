package orchestrate

import (
	"encoding/json"
	"maps"
	"slices"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
)

// Adopt puts a new generation of the spec in force, and starts the update that
// it needs. An invalid spec changes nothing. followed gives the template of each
// dependency with restart that has finished its update.
func Adopt(service *slipway.StackService, world World, followed map[string]string) {
	status := &service.Status
	s := newStep(service, world)
	if status.ObservedGeneration == service.Generation {
		if status.Current != nil && s.follow(followed) {
			s.begin(slipway.UpdateUpdating)
			s.store()
		}
		return
	}
	status.ObservedGeneration, status.Invalid = service.Generation, ""
	if err := Validate(&service.Spec); err != nil {
		status.Invalid = err.Error()
		status.Phase, status.Message = slipway.PhaseFailed, status.Invalid
		return
	}
	status.Previous, status.Current = status.Current, service.Spec.DeepCopy()
	status.RolledBack, status.UpdatedAt = false, s.in(0)
	s.follow(followed)
	if service.Spec.IsRollback && status.Previous != nil {
		s.begin(slipway.UpdateRollbackStarted)
	} else {
		s.begin(slipway.UpdateUpdating)
	}
	s.store()
}

// follow reports whether a dependency has moved on from the template that the tasks followed.
func (s *step) follow(followed map[string]string) (moved bool) {
	known := s.status.Restarted
	maps.DeleteFunc(known, func(name, _ string) bool {
		return !slices.ContainsFunc(s.spec().DependsOn, func(d slipway.Dependency) bool { return d.Service == name && d.Restart })
	})
	for name, template := range followed {
		moved = moved || known[name] != "" && known[name] != template
		if known == nil {
			known = map[string]string{}
		}
		known[name] = template
	}
	s.status.Restarted = known
	if moved {
		s.status.Followed++
	}
	return moved
}

// TemplateOf gives what the tasks of a spec are made from. Its name covers all whose change replaces a task.
func TemplateOf(spec *slipway.ServiceSpec, followed int64) slipway.TaskTemplate {
	template := slipway.TaskTemplate{Spec: *spec.Task.DeepCopy()}
	template.Spec.ForceUpdate += followed
	for _, port := range spec.Ports {
		if port.Mode == slipway.PublishHost {
			template.HostPorts = append(template.HostPorts, port)
		}
	}
	secrets := template.Spec.Container.PullSecrets
	template.Spec.Container.PullSecrets = nil
	template.Name = digest(template)
	template.Spec.Container.PullSecrets = secrets
	return template
}

// Content names what a template's tasks run, wherever they run.
func Content(template *slipway.TaskTemplate) string {
	stripped := *template
	stripped.Name, stripped.Spec.Placement, stripped.Spec.Container.PullSecrets = "", nil, nil
	return digest(stripped)
}

func digest(template slipway.TaskTemplate) string {
	data, _ := json.Marshal(template) // plain data always encodes
	return slipway.ID(string(data))[:10]
}

func (s *step) useTemplate() {
	template := TemplateOf(s.spec(), s.status.Followed)
	s.template = template.Name
	if known := s.status.Template(template.Name); known != nil {
		*known = template
	} else {
		s.status.Templates = append(s.status.Templates, template)
	}
}

// begin starts on the spec that has just come into force.
func (s *step) begin(state slipway.UpdateState) {
	s.useTemplate()
	s.status.Update = nil
	if s.spec().Mode.Job() {
		s.rerun()
		return
	}
	current := s.status.Template(s.template)
	moved := map[string]bool{}
	for i := range s.status.Templates {
		moved[s.status.Templates[i].Name] = Content(&s.status.Templates[i]) == Content(current)
	}
	for _, task := range s.tasks {
		task.Monitored, task.MonitorUntil = false, nil
		node := s.nodes[task.Node]
		placed := task.State.After(slipway.TaskPending)
		if moved[task.Template] && placed && (task.State == slipway.TaskComplete || Wanted(task) && node != nil && placement.Matches(current.Spec.Placement, node)) {
			task.Template = s.template
		}
	}
	s.scaleDown()
	update := &slipway.UpdateStatus{State: state, StartedAt: s.now(), Message: "update in progress"}
	if state == slipway.UpdateRollbackStarted {
		update.Message = "manually requested rollback"
	}
	s.status.Update = update
	if update.Slots = int32(len(s.outdated())); update.Slots == 0 && state == slipway.UpdateUpdating {
		s.status.Update = nil
	}
}

func (s *step) rerun() {
	if len(s.tasks) > 0 {
		s.status.Iteration++
	}
	for _, task := range s.tasks {
		if Wanted(task) {
			task.Desired = slipway.TaskRemove
		}
	}
}
