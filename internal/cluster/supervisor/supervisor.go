//go:build linux

// Package supervisor keeps a set of components running.
//
// A component starts once all that it needs are ready, and is stopped only
// after all that need it have stopped; the rest happens in parallel. One that
// dies is started again with backoff, and those that need it stay up.
package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Component is a process, a loop inside this process, or a step of start-up.
type Component struct {
	Name  string
	Needs []string // names of components earlier in the list

	// Run blocks until ctx ends or the component fails. It is nil for a step.
	Run func(ctx context.Context) error
	// Ready is called until it succeeds, after each start. A step does its work here.
	Ready func(ctx context.Context) error
	// Stamp, if set, differs whenever something has changed that the component reads only at its start.
	Stamp string
}

// State is where a component is in its life.
type State string

// The states of a component.
const (
	Waiting    State = "waiting"
	Starting   State = "starting"
	Ready      State = "ready"
	Restarting State = "restarting"
	Stopped    State = "stopped"
)

// Status describes one component.
type Status struct {
	Name     string `json:"name"`
	State    State  `json:"state"`
	Restarts int    `json:"restarts"`
	Message  string `json:"message,omitempty"` // why it is not ready
}

// Summary is the message without the lines of the log that it may quote.
func (s Status) Summary() string {
	summary, _, _ := strings.Cut(s.Message, ":\n")
	return summary
}

// Options adjust a Supervisor.
type Options struct {
	// StartTimeout bounds each component's first start. The default suits a heavily loaded machine.
	StartTimeout time.Duration
	// OnChange receives every component's status after each change, one call at a time.
	OnChange func([]Status)
}

// Supervisor runs components until Stop.
type Supervisor struct {
	options Options
	units   []*unit
	failed  chan error
	stop    sync.Once

	mu     sync.Mutex
	status []Status
}

type unit struct {
	Component
	index      int
	needs      []*unit
	dependents []*unit
	cancel     context.CancelFunc
	ready      chan struct{} // closed when first ready
	done       chan struct{}

	// Under the Supervisor's lock.
	next      *Component // takes the place of the present one
	stamp     string     // of the last that was given
	interrupt context.CancelFunc
	held      bool // a stand-in runs, while what it needs is restarted
}

// Start begins to run components, and returns at once.
func Start(components []Component, options Options) (*Supervisor, error) {
	if options.StartTimeout == 0 {
		options.StartTimeout = 5 * time.Minute
	}
	s := &Supervisor{options: options, failed: make(chan error, 1)}
	byName := map[string]*unit{}
	for i, component := range components {
		u := &unit{Component: component, index: i, stamp: component.Stamp, ready: make(chan struct{}), done: make(chan struct{})}
		// Allowing only earlier names rules out cycles.
		for _, name := range u.Needs {
			need := byName[name]
			if need == nil {
				return nil, fmt.Errorf("%s needs %s, which is not listed before it", u.Name, name)
			}
			u.needs, need.dependents = append(u.needs, need), append(need.dependents, u)
		}
		if byName[u.Name] != nil {
			return nil, fmt.Errorf("%s is listed twice", u.Name)
		}
		byName[u.Name] = u
		s.units = append(s.units, u)
		s.status = append(s.status, Status{Name: u.Name, State: Waiting})
	}
	for _, u := range s.units {
		var ctx context.Context
		ctx, u.cancel = context.WithCancel(context.Background())
		go s.keep(ctx, u)
	}
	return s, nil
}

// WaitReady returns once every component has been ready, or one has failed to start.
func (s *Supervisor) WaitReady(ctx context.Context) error {
	for _, u := range s.units {
		select {
		case <-u.ready:
		case err := <-s.failed:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Stop ends every component in reverse order of need, and waits for them.
func (s *Supervisor) Stop() {
	s.stop.Do(func() {
		var all sync.WaitGroup
		for _, u := range s.units {
			all.Go(func() {
				for _, dependent := range u.dependents {
					<-dependent.done
				}
				u.cancel()
				<-u.done
			})
		}
		all.Wait()
	})
}

// Replace stops the component of the same name and runs this one in its place, with the same needs.
// It returns at once, and those that need the component stay up.
func (s *Supervisor) Replace(component Component) {
	for _, u := range s.units {
		if u.Name != component.Name {
			continue
		}
		s.set(u, Starting, nil)
		s.mu.Lock()
		u.stamp, u.held = component.Stamp, false
		if u.next = &component; u.interrupt != nil {
			u.interrupt()
		}
		s.mu.Unlock()
	}
}

// Status returns the state of every component, in the order given to Start.
func (s *Supervisor) Status() []Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.status)
}

// IsReady reports whether there is such a component, and it is ready.
func (s *Supervisor) IsReady(name string) bool {
	return slices.ContainsFunc(s.Status(), func(c Status) bool { return c.Name == name && c.State == Ready })
}

func (s *Supervisor) set(u *unit, state State, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := Status{Name: u.Name, State: state, Restarts: s.status[u.index].Restarts}
	if state == Restarting {
		next.Restarts++
	}
	if cause != nil {
		next.Message = cause.Error()
	}
	if next == s.status[u.index] {
		return
	}
	s.status[u.index] = next
	if s.options.OnChange != nil {
		s.options.OnChange(slices.Clone(s.status))
	}
}
