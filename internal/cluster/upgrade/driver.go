package upgrade

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/cluster/roster"
)

// Driver gives the machines their turns.
type Driver struct {
	Roster *roster.Roster
	// Backup takes one, and returns its name.
	Backup func(context.Context) (string, error)
	// Patience bounds each wait: for the downloads, for a drain, and for a machine to start.
	Patience time.Duration
	NoDrain  bool
	Say      func(string)

	plan      *clusterapi.Upgrade
	encrypted bool // pods' traffic is, so a new slipway cuts a node's pods off until it has new tunnels
}

// Result is what an upgrade did.
type Result struct {
	Versions
	Backup string `json:"backup"`
	Steps  []Step `json:"steps"` // those of this run
}

// Run begins an upgrade to components, or resumes it, and stops at the first failure.
func (d *Driver) Run(ctx context.Context, components []clusterapi.Component, kubernetes string) (Result, error) {
	fresh, err := d.begin(ctx, components, kubernetes)
	if err != nil {
		return Result{}, err
	}
	result := Result{Backup: d.plan.Backup, Steps: []Step{}}
	for {
		// Afresh before each step: a machine may have joined or failed meanwhile.
		all, err := d.awaitStaged(ctx)
		if err != nil && fresh && ctx.Err() == nil {
			return result, errors.Join(fmt.Errorf("%w\nNo machine was changed", err), d.Cancel(ctx))
		}
		next := slices.IndexFunc(all, func(m machine) bool { return m.report.State != Done })
		if fresh = false; err == nil {
			// An earlier run may have ended just before it gave a node back.
			err = d.release(ctx, func(name string) bool { return next < 0 || name != all[next].Name })
		}
		if err == nil && next < 0 {
			result.Versions = all[0].report.To
			return result, d.Cancel(ctx)
		}
		if err == nil {
			err = d.take(ctx, all[next], len(all))
		}
		if err != nil {
			return result, fmt.Errorf("%w\nThe upgrade has stopped. Run this again to resume it, or with --cancel to end it; either gives back a node that it has drained", err)
		}
		result.Steps = append(result.Steps, all[next].step())
	}
}

// begin stores the plan, and reports whether there was none before.
func (d *Driver) begin(ctx context.Context, components []clusterapi.Component, kubernetes string) (fresh bool, err error) {
	settings, err := d.Roster.Settings(ctx)
	if err != nil {
		return false, err
	}
	old := settings.Spec.Upgrade
	d.encrypted = settings.Spec.Encryption.PodTraffic
	if old != nil && slices.Equal(old.Components, components) && old.KubernetesVersion == kubernetes {
		d.Say("resuming the upgrade, whose backup is " + old.Backup)
		d.plan = old.DeepCopy()
		d.plan.Attempt, d.plan.Turn = old.Attempt+1, ""
	} else {
		if err := d.checkFit(ctx); err != nil {
			return false, err
		}
		d.plan = &clusterapi.Upgrade{ID: strings.ToLower(rand.Text()[:12]), Components: components, KubernetesVersion: kubernetes}
		if d.plan.Backup, err = d.Backup(ctx); err != nil {
			return false, fmt.Errorf("take a backup first: %w", err)
		}
		if d.Say("the backup is " + d.plan.Backup); old != nil {
			d.plan.Drained = old.Drained
		}
	}
	_, err = d.Roster.ChangeSettings(ctx, func(s *clusterapi.ClusterSettings) error {
		if now := s.Spec.Upgrade; (now == nil) != (old == nil) || (now != nil && (now.ID != old.ID || now.Attempt != old.Attempt)) {
			return errTakenOver
		}
		s.Spec.Upgrade = d.plan.DeepCopy()
		return nil
	})
	return old == nil, err
}

var errTakenOver = fault.Precondition.Errorf("another run of 'slipway cluster upgrade' has taken over, or has ended the upgrade")

func (d *Driver) checkFit(ctx context.Context) error {
	all, err := d.survey(ctx)
	if err != nil {
		return err
	}
	for _, m := range all {
		if m.Key == "" || (m.Role == clusterapi.Manager && m.Raft != nil && m.Endpoint == "") {
			return fmt.Errorf("%s is not run by 'slipway node run'; for the cluster of 'slipway up', take a backup, run 'slipway down', replace the programs and run 'slipway up'", m.Name)
		}
		if reason := m.unfit(); reason != "" {
			return fmt.Errorf("%s; mend or remove it before an upgrade", reason)
		}
	}
	return nil
}

func (d *Driver) take(ctx context.Context, m machine, machines int) error {
	step := m.step()
	if (step.From.Kubernetes != step.To.Kubernetes || d.encrypted) && machines > 1 && !d.NoDrain {
		d.Say("draining " + m.Name)
		if err := d.drain(ctx, m); err != nil {
			return fmt.Errorf("drain %s: %w", m.Name, err)
		}
		// That may have taken long.
		if _, err := d.awaitStaged(ctx); err != nil {
			return err
		}
	}
	d.Say(fmt.Sprintf("%s goes from %s to %s", m.Name, step.From, step.To))
	if err := d.change(ctx, func(plan *clusterapi.Upgrade) { plan.Turn = m.Name }); err != nil {
		return err
	}
	err := d.await(ctx, func(all []machine) (string, error) {
		i := slices.IndexFunc(all, func(other machine) bool { return other.Name == m.Name })
		switch {
		case i < 0:
			return "", fmt.Errorf("%s has left the cluster", m.Name)
		case all[i].report.State == Failed:
			return "", fmt.Errorf("%s has gone back to its earlier programs: %s", m.Name, all[i].report.Message)
		case all[i].report.State != Done:
			return m.Name + " is starting the new programs", nil
		}
		return all[i].unfit(), nil
	})
	if err != nil {
		return err
	}
	d.Say(m.Name + " is upgraded")
	return d.release(ctx, func(name string) bool { return name == m.Name })
}

func (d *Driver) drain(ctx context.Context, m machine) error {
	if err := d.change(ctx, func(plan *clusterapi.Upgrade) {
		if plan.Drained == nil {
			plan.Drained = map[string]string{}
		}
		plan.Drained[m.Name] = cmp.Or(plan.Drained[m.Name], string(m.Availability))
	}); err != nil {
		return err
	}
	if err := d.awaitControllers(ctx, m.Name); err != nil {
		return err
	}
	return d.persist(ctx, func(ctx context.Context) (string, error) {
		err := d.Roster.Drain(ctx, m.Name, d.Say)
		if ctx.Err() != nil {
			return "", err // it names the pods
		}
		return passing(err)
	})
}

// awaitControllers pauses a node, and returns once Kubernetes acts on that. After a manager's restart the
// controllers wait for the old lease, and until then an evicted pod stays in its Services and is not replaced.
func (d *Driver) awaitControllers(ctx context.Context, name string) error {
	seen := map[string]*metav1.MicroTime{}
	return d.persist(ctx, func(ctx context.Context) (reason string, err error) {
		for _, controller := range []string{"kube-controller-manager", "kube-scheduler"} {
			lease, err := d.Roster.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, controller, metav1.GetOptions{})
			if err != nil {
				return passing(err)
			}
			// A renewal is watched for, since this computer's clock may differ.
			if seen[controller] = cmp.Or(seen[controller], lease.Spec.RenewTime); seen[controller].Equal(lease.Spec.RenewTime) {
				reason = "waiting for Kubernetes' controllers"
			}
		}
		node, err := d.Roster.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && !node.Spec.Unschedulable {
			err = d.Roster.SetAvailability(ctx, name, roster.Paused)
		}
		if err != nil {
			return passing(err)
		}
		if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable }) {
			reason = "waiting for Kubernetes' controllers"
		}
		return reason, nil
	})
}

// release gives the chosen nodes the availability that they had before they were drained.
func (d *Driver) release(ctx context.Context, chosen func(name string) bool) error {
	for name, was := range d.plan.Drained {
		if !chosen(name) {
			continue
		}
		if err := d.persist(ctx, func(ctx context.Context) (string, error) {
			if err := d.Roster.SetAvailability(ctx, name, roster.Availability(was)); fault.KindOf(err) != fault.NotFound {
				return passing(err)
			}
			return "", nil
		}); err != nil {
			return fmt.Errorf("give %s its pods back: %w", name, err)
		}
		if err := d.change(ctx, func(plan *clusterapi.Upgrade) { delete(plan.Drained, name) }); err != nil {
			return err
		}
	}
	return nil
}

// Cancel ends an upgrade wherever it is. The machines keep the programs that they run.
func (d *Driver) Cancel(ctx context.Context) error {
	if d.plan == nil {
		settings, err := d.Roster.Settings(ctx)
		if err != nil {
			return err
		}
		if d.plan = settings.Spec.Upgrade; d.plan == nil {
			return errors.New("no upgrade is under way")
		}
	}
	if err := d.release(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	return d.store(ctx, nil)
}

func (d *Driver) change(ctx context.Context, edit func(*clusterapi.Upgrade)) error {
	next := d.plan.DeepCopy()
	edit(next)
	err := d.store(ctx, next)
	if err == nil {
		d.plan = next
	}
	return err
}

// store replaces the plan, unless another run has made it its own.
func (d *Driver) store(ctx context.Context, next *clusterapi.Upgrade) error {
	return d.persist(ctx, func(ctx context.Context) (string, error) {
		_, err := d.Roster.ChangeSettings(ctx, func(s *clusterapi.ClusterSettings) error {
			if !d.owns(s.Spec.Upgrade) && (s.Spec.Upgrade != nil || next != nil) {
				return errTakenOver
			}
			s.Spec.Upgrade = next.DeepCopy()
			return nil
		})
		return passing(err)
	})
}

func (d *Driver) owns(stored *clusterapi.Upgrade) bool {
	return stored != nil && stored.ID == d.plan.ID && stored.Attempt == d.plan.Attempt
}
