package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/manage"
)

func services() section {
	const one = "/services/{namespace}/{name}"
	return section{
		Label: "Services", Icon: "services",
		pages: []page{
			{path: "/services", render: show("services", loadServiceList), every: 2 * time.Second},
			{path: one, render: show("service", loadService), every: time.Second},
			{path: one + "/logs", render: show("service-logs", loadService), every: 2 * time.Second},
		},
		forms: []form{
			{path: one + "/scale", row: rowChange, submit: submitScale},
			{path: one + "/rollback", row: rowChange, submit: submitServiceRollback},
		},
		logs: []logRoute{{one + "/logs/lines", readServiceLog}},
	}
}

// swarm returns the visitor's view of services and nodes, in which Kubernetes decides what is allowed.
func (v *visit) swarm() (*manage.Session, error) {
	user, groups := v.Principal.Impersonation()
	return v.Services.As(manage.Caller{User: user, Groups: groups, Project: v.Principal.Project})
}

func (v *visit) allServices() (*manage.Session, []manage.Service, error) {
	session, err := v.swarm()
	if err != nil {
		return nil, nil, err
	}
	all, err := session.Services(v)
	return session, all, err
}

// service returns the one that the address names.
func (v *visit) service() (*manage.Session, manage.Service, error) {
	namespace, name := v.r.PathValue("namespace"), v.r.PathValue("name")
	v.Aim(&argo.Named{Name: namespace + "/" + name})
	session, all, err := v.allServices()
	at := slices.IndexFunc(all, func(s manage.Service) bool { return s.Namespace == namespace && s.Name == name })
	if at < 0 {
		return nil, manage.Service{}, cmp.Or(err, fault.ErrDenied)
	}
	return session, all[at], nil
}

// serviceSummary is a service in a few words.
type serviceSummary struct {
	manage.Service
	// InForce is the spec that the tasks follow.
	InForce     *slipway.ServiceSpec
	Path, Stack string
	State       state
}

func servicePath(s manage.Service) string { return "/services/" + s.Namespace + "/" + s.Name }

func summarizeService(s manage.Service) serviceSummary {
	spec, _ := s.Specs()
	summary := serviceSummary{
		Service: s, InForce: spec, Path: servicePath(s), Stack: spec.Labels[slipway.SwarmLabelStack], State: stateOf(cmp.Or(s.Status.Phase, slipway.PhaseProgressing)),
	}
	if update := s.Status.Update; update != nil && updateStates[update.State].Tone == busy && summary.State.Tone != bad {
		summary.State = updateStates[update.State]
	}
	return summary
}

func loadServiceList(v *visit) (l listing[serviceSummary], err error) {
	v.title = "Services"
	_, all, err := v.allServices()
	rows := make([]serviceSummary, len(all))
	for i, s := range all {
		rows[i] = summarizeService(s)
	}
	return listOf(v, rows, func(s serviceSummary) (tone, []string) {
		return s.State.Tone, []string{s.InForce.Name, s.InForce.Task.Container.Image, s.Project, s.App, s.State.Word}
	}), err
}

type serviceView struct {
	serviceSummary
	Problems              []problem
	Rollout               *rollout
	Slots                 []slot
	Paging                paging
	Log                   logPane
	MayScale, MayRollBack bool
}

func loadService(v *visit) (*serviceView, error) {
	session, service, err := v.service()
	if err != nil {
		return nil, err
	}
	v.title = service.SwarmName()
	view, slots := &serviceView{serviceSummary: summarizeService(service)}, slotsOf(service)
	view.Rollout, view.Log = rolloutOf(service, slots), logPane{Href: view.Path + "/logs/lines"}
	view.Slots, view.Paging = paginate(v, slots)
	if status := service.Status; status.Phase == slipway.PhaseFailed {
		view.Problems = append(view.Problems, problem{Tone: bad, Heading: "It is not running as asked", Detail: status.Message})
	} else if status.Message != "" && (view.Rollout == nil || view.Rollout.State.Tone != busy) {
		view.Problems = append(view.Problems, problem{Tone: busy, Heading: "It is not ready yet", Detail: status.Message})
	}
	for _, warning := range service.Status.Warnings {
		view.Problems = append(view.Problems, problem{Tone: warn, Heading: "A setting has no effect", Detail: warning})
	}
	// Asking costs a dry run, and the form is checked again when it is sent.
	if time.Since(v.askedAt) > 30*time.Second {
		v.mayChange, v.askedAt = session.MayChange(v, service) == nil, time.Now()
	}
	_, previous := service.Specs()
	view.MayScale, view.MayRollBack = v.mayChange && !view.InForce.Mode.Global(), v.mayChange && previous != nil
	return view, nil
}

func submitScale(v *visit) (outcome, error) {
	session, service, err := v.service()
	if err != nil {
		return outcome{}, err
	}
	replicas, err := strconv.ParseUint(v.field("replicas"), 10, 31)
	if err != nil || replicas > slipway.MaxReplicas {
		return outcome{}, fault.Invalid.Errorf("the replicas must be a whole number from 0 to %d", slipway.MaxReplicas)
	}
	v.Notef("scaled the service to %d", replicas)
	_, err = session.ScaleService(v, service.ID, int32(replicas))
	return outcome{Location: servicePath(service), Notice: "Scaling to " + plural(int(replicas), "replica") + "."}, err
}

func submitServiceRollback(v *visit) (outcome, error) {
	session, service, err := v.service()
	if err != nil {
		return outcome{}, err
	}
	version, err := strconv.ParseUint(v.field("version"), 10, 64)
	if err != nil {
		return outcome{}, fault.Invalid.Errorf("the form does not say which version of the service to leave")
	}
	v.Notef("rolled the service back")
	_, err = session.RollbackService(v, service.ID, version)
	return outcome{Location: servicePath(service)}, err
}

func readServiceLog(v *visit, emit func(logLine) error) error {
	session, service, err := v.service()
	if err != nil {
		return err
	}
	return session.Logs(v, service, manage.LogQuery{Follow: true, Tail: new(int64(logTail))}, func(line manage.LogLine) error {
		return emit(logLine{Source: service.PodName(line.Task.Task), Time: line.Time, Text: line.Text})
	})
}
