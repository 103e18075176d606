//go:build linux

package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/remote"
	"slipway.dev/slipway/internal/cluster/roster"
)

const (
	enrolTimeout = 90 * time.Second
	// joinPatience is how long a blank machine tries managers that do not answer. Approval is awaited for ever.
	joinPatience = 5 * time.Minute
)

// refusal is a manager's verdict, which asking again at once will not change.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// isRemoval reports whether a member was refused because it has no record.
func isRemoval(err error) bool { return fault.KindOf(err) == fault.Unauthenticated }

// postponed is a manager's request to ask again.
type postponed struct{ error }

// application is what a machine needs to ask for a ticket.
type application struct {
	managers []string
	pins     []string
	token    string // for a machine that is no member yet
	role     clusterapi.Role
	address  netip.Addr // if unset, the one from which the manager is reached
}

// startOwnJoin begins the join that the settings ask for.
func (a *agent) startOwnJoin() error {
	if len(a.settings.Join) == 0 || !a.m.record.get().blank() {
		return nil
	}
	text, err := datadir.ReadSecret(a.settings.TokenFile)
	if err != nil {
		return fmt.Errorf("read the join token of --token-file: %w", err)
	}
	token, err := roster.FindToken(text)
	if err != nil {
		return fmt.Errorf("%s: %w", a.settings.TokenFile, err)
	}
	attempt, err := a.m.planJoin(token, a.settings.Join, a.settings.Role)
	if err == nil {
		attempt.own = true
		_, err = a.begin(attempt)
	}
	return err
}

func (m *machine) planJoin(text string, managers []string, role clusterapi.Role) (*attempt, error) {
	token, err := roster.ParseToken(text)
	switch {
	case err != nil:
		return nil, fault.Invalid.Errorf("%w", err)
	case len(managers) == 0:
		return nil, fault.Invalid.Errorf("no manager is named")
	case !m.WithNode():
		return nil, fault.Precondition.Errorf("only root can join a machine to a cluster")
	}
	return newAttempt(fmt.Sprintf("join:%x", sha256.Sum256([]byte(text))), func(ctx context.Context, a *attempt) error {
		asked := &application{managers: managers, pins: []string{token.CA}, token: text, role: role}
		ticket, err := m.awaitTicket(ctx, asked, joinPatience)
		if asked.token == "" && fault.KindOf(err) == fault.Unauthenticated {
			return fault.Denied.Errorf("this machine was removed while it waited to join; it is still blank, and can ask again")
		} else if err != nil {
			return err
		}
		if err := m.takeRanges(ticket.Cluster.Ranges); err != nil {
			return err
		}
		if err := m.install(ctx, ticket.Cluster, a); err != nil {
			return err
		}
		m.ticket = &ticket
		return m.record.change(func(r *record) {
			*r = record{Role: clusterapi.Worker, Address: asked.address, Request: a.request}
			r.take(ticket)
		})
	}), nil
}

func (r *record) take(ticket membership.Ticket) {
	r.Cluster, r.Subnet, r.Tuning, r.Pins, r.Managers = ticket.Cluster, ticket.Subnet, ticket.Tuning, ticket.Pins, ticket.Managers
}

func (m *machine) takeRanges(ranges network.Ranges) error {
	uses, err := network.Uses()
	if err != nil {
		return err
	}
	if err := ranges.Clash(uses); err != nil {
		return fmt.Errorf("this machine cannot run the cluster's pods: %w; take it off the list again with 'slipway node rm %s'", err, m.Settings.NodeName)
	}
	m.Settings.Ranges = ranges
	return m.Settings.save(m.Dir)
}

// renewal is a member's application. The managers of its settings help when all that it knew have gone.
func (m *machine) renewal() *application {
	r := m.record.get()
	asked := &application{pins: r.Pins, address: r.Address}
	for _, manager := range r.Managers {
		asked.managers = append(asked.managers, manager.Node.String())
	}
	rand.Shuffle(len(asked.managers), func(i, j int) { asked.managers[i], asked.managers[j] = asked.managers[j], asked.managers[i] })
	asked.managers = append(asked.managers, m.agent.settings.Join...)
	return asked
}

// enlist gets the ticket for this run, and takes up the role that it gives.
func (m *machine) enlist(ctx context.Context) (ticket membership.Ticket, err error) {
	asked := m.renewal()
	if len(asked.managers) == 0 {
		return ticket, fmt.Errorf("%s is gone, and there is no other manager to get the cluster's data from; restore it from a backup", m.Dir.Path("etcd"))
	}
	if err := m.resign(); err != nil {
		return ticket, err
	}
	if m.ticket != nil {
		ticket, m.ticket = *m.ticket, nil
	} else if ticket, err = m.awaitTicket(ctx, asked, 0); err != nil {
		return ticket, err
	}
	if ticket.Keys != nil {
		if ticket.UnlockKey != "" {
			if err := m.vault.Encrypt(ticket.UnlockKey, nil); err != nil {
				return ticket, err
			}
		}
		if err := m.vault.SaveKeyring(ticket.Keys); err != nil {
			return ticket, err
		}
	}
	return ticket, m.record.change(func(r *record) {
		if r.take(ticket); ticket.Keys != nil {
			r.Role, r.RaftID, r.RaftPeers = clusterapi.Manager, ticket.RaftID, ticket.RaftPeers
		}
	})
}

// awaitTicket asks until it gets a ticket or a refusal, or no manager has answered for patience, if that is set.
func (m *machine) awaitTicket(ctx context.Context, asked *application, patience time.Duration) (membership.Ticket, error) {
	for answered := time.Now(); ; {
		ticket, err := m.askForTicket(ctx, asked)
		if errors.As(err, new(postponed)) {
			// It has a record now. With the token it would make another, after an operator had removed that.
			answered, asked.token = time.Now(), ""
		}
		if err == nil || ctx.Err() != nil || errors.As(err, new(refusal)) || (patience != 0 && time.Since(answered) > patience) {
			return ticket, err
		}
		m.board.wait(Starting, err.Error())
		select {
		case <-ctx.Done():
		case <-time.After(time.Second + rand.N(time.Second)):
		}
	}
}

// askForTicket tries each manager until one answers.
func (m *machine) askForTicket(ctx context.Context, asked *application) (ticket membership.Ticket, err error) {
	var errs []error
	for _, address := range asked.managers {
		response, err := m.callManager(ctx, address, asked)
		switch code := status.Code(err); {
		case err == nil && response.GetWait() != "":
			return ticket, postponed{errors.New(response.GetWait())}
		case err == nil:
			return membership.ParseTicket(response.GetTicket())
		case code == codes.Unauthenticated || code == codes.PermissionDenied || code == codes.InvalidArgument:
			return ticket, refusal{fault.Kind(code).Errorf("the manager at %s refused this machine: %w", address, remote.Plain(err))}
		}
		errs = append(errs, remote.Plain(err))
	}
	err = fmt.Errorf("no manager answers: %w", errors.Join(errs...))
	if asked.token != "" && !slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, remote.ErrStranger) }) {
		return ticket, refusal{fault.Unauthenticated.Errorf("the token is for another cluster, and was not sent: %w", errors.Join(errs...))}
	}
	return ticket, err
}

func (m *machine) callManager(ctx context.Context, address string, asked *application) (*nodepb.EnrollResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	manager, err := remote.DialManager(ctx, remote.WithPort(address), m.key, asked.pins)
	if err != nil {
		return nil, err
	}
	defer func() { _ = manager.Close() }()
	if !asked.address.IsValid() {
		if asked.address, err = m.agent.settings.address(addressOf(manager.Local)); err != nil {
			return nil, err
		}
	}
	return nodepb.NewMembershipClient(manager).Enroll(ctx, &nodepb.EnrollRequest{
		Token: asked.token, Role: string(asked.role), Name: m.Settings.NodeName,
		Address: asked.address.String(), Port: int32(m.agent.settings.Listen.Port()), ApiPort: int32(m.Settings.APIPort),
	})
}
