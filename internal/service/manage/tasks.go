package manage

import (
	"context"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
)

// Task is a task with its service.
type Task struct {
	*slipway.Task
	Service Service
}

// Tasks returns the service's tasks, the oldest first.
func (s Service) Tasks() []Task {
	tasks := make([]Task, len(s.Status.Tasks))
	for i := range tasks {
		tasks[i] = Task{&s.Status.Tasks[i], s}
	}
	return tasks
}

// Spec is what the task was made from.
func (t Task) Spec() *slipway.TaskSpec {
	if template := t.Service.Status.Template(t.Template); template != nil {
		return &template.Spec
	}
	return &t.Service.Spec.Task
}

// Current returns the tasks that were made from the spec in force. It has none until the controller has seen that spec.
func (s Service) Current() (tasks []Task) {
	if !s.Observed() {
		return nil
	}
	template := orchestrate.TemplateOf(s.Status.Current, s.Status.Followed).Name
	for _, task := range s.Tasks() {
		if task.Template == template && task.Iteration == s.Status.Iteration {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// Task finds a task of any service by its ID, or the start of it.
func (s *Session) Task(ctx context.Context, ref string) (Task, error) {
	services, err := s.Services(ctx)
	if err != nil {
		return Task{}, err
	}
	var all []Task
	for _, service := range services {
		all = append(all, service.Tasks()...)
	}
	return find("task", ref, all, func(t Task) (string, string) { return t.ID, t.ID })
}
