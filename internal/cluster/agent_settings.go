//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/network"
)

// NoTPM is the AgentSettings.TPM of a machine that is not to attest.
const NoTPM = "none"

// AgentSettings are what "slipway node run" was given besides the flags of "up".
type AgentSettings struct {
	Listen         netip.AddrPort  `json:"listen"` // of the node port
	Advertise      netip.Addr      `json:"advertise,omitzero"`
	TPM            string          `json:"tpm,omitempty"` // a path, or NoTPM; empty if the machine had none
	InitSecretFile string          `json:"initSecretFile,omitempty"`
	Join           []string        `json:"join,omitempty"` // managers, as HOST:PORT
	TokenFile      string          `json:"tokenFile,omitempty"`
	Role           clusterapi.Role `json:"role,omitempty"` // that the token is expected to grant
}

func (s *AgentSettings) validate() error {
	switch {
	case s == nil:
		return nil
	case !s.Listen.Addr().Is4() || s.Listen.Port() == 0:
		return fmt.Errorf("cannot listen on %s: give one of this machine's IPv4 addresses, or 0.0.0.0 for all", s.Listen)
	case s.Advertise.IsValid() && (!s.Advertise.Is4() || !s.Advertise.IsGlobalUnicast()):
		return fmt.Errorf("other machines cannot reach this one at %s; advertise one of its IPv4 addresses", s.Advertise)
	case s.Advertise.IsValid() && !s.Listen.Addr().IsUnspecified() && s.Listen.Addr() != s.Advertise:
		return fmt.Errorf("the machine would advertise %s but listen on %s alone", s.Advertise, s.Listen.Addr())
	case (len(s.Join) > 0) != (s.TokenFile != ""):
		return errors.New("--join and --token-file go together")
	case s.Role != "" && s.Role != clusterapi.Worker && s.Role != clusterapi.Manager:
		return fmt.Errorf("%q is no role; use worker or manager", s.Role)
	}
	return nil
}

func (s AgentSettings) tpm() (attest.TPM, bool) {
	return attest.TPM(s.TPM), s.TPM != "" && s.TPM != NoTPM
}

// address chooses where other machines reach this one: as told, else the one that is in use. It is unset for loopback.
func (s AgentSettings) address(inUse netip.Addr) (netip.Addr, error) {
	for _, address := range []netip.Addr{s.Advertise, s.Listen.Addr(), inUse} {
		switch {
		case !address.IsValid() || address.IsUnspecified():
		case address.IsLoopback():
			return netip.Addr{}, nil
		case !slices.Contains(network.HostAddresses(), address):
			return address, fmt.Errorf("%s is not an address of this machine; give one with --advertise", address)
		default:
			return address, nil
		}
	}
	return netip.Addr{}, nil
}

// Configure keeps settings in a data folder, for a later start with no flags.
func Configure(dir datadir.Dir, settings Settings) error {
	if err := settings.Validate(); err != nil {
		return err
	}
	lock, err := claim(dir)
	if err != nil {
		return err
	}
	return errors.Join(settings.save(dir), lock.Close())
}
