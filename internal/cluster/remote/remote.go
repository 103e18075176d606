// Package remote calls the node port of another machine.
//
// A connection is pinned before anything is sent: to a machine by its node key,
// or to the managers by the cluster's root certificate.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/roster"
)

const connectTimeout = 10 * time.Second

// ErrStranger is returned for a server that is not of the cluster.
var ErrStranger = errors.New("it does not have a certificate from the authority that the token names")

// WithPort adds the default port to an address that has none.
func WithPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(address, strconv.Itoa(nodepb.Port))
}

// CheckAddress refuses what WithPort would turn into nonsense, such as a URL.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(WithPort(address))
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || strings.ContainsAny(host, "/@, ") {
		return fmt.Errorf("%.80q is not a machine's address; give HOST or HOST:PORT, such as 192.0.2.10", address)
	}
	return nil
}

// Machine is a connection that only the holder of one node key can answer.
type Machine struct {
	*grpc.ClientConn
	key []byte
}

// Dial pins a connection to whatever key answers at address. The caller must
// then check Fingerprint or Attest before it sends a secret.
func Dial(ctx context.Context, address string) (*Machine, error) {
	m := new(Machine)
	// The key is the identity, so there is no chain to verify.
	config := &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, ServerName: "node.slipway.internal"}
	state, _, err := handshake(ctx, address, config)
	if err != nil {
		return nil, err
	}
	m.key = state.PeerCertificates[0].RawSubjectPublicKeyInfo
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].RawSubjectPublicKeyInfo, m.key) {
			return errors.New("the machine's key has changed")
		}
		return nil
	}
	m.ClientConn, err = connect(address, config)
	return m, err
}

// Fingerprint is that of the node key.
func (m *Machine) Fingerprint() clusterapi.Fingerprint { return attest.Fingerprint(m.key) }

// Attest has the machine's TPM vouch for the node key.
func (m *Machine) Attest(ctx context.Context) (attest.Proof, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return attest.Challenge(ctx, nodepb.NewNodeClient(m), m.key)
}

// Manager is a connection that only a manager of one cluster can answer.
type Manager struct {
	*grpc.ClientConn
	// Local is the address of this machine from which the manager is reached.
	Local net.Addr
}

// DialManager presents the node key self, and accepts a manager under any of the roots that pins name.
func DialManager(ctx context.Context, address string, self tls.Certificate, pins []string) (*Manager, error) {
	// VerifyConnection does the checking, since the root is known only by its hash.
	config := &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, ServerName: nodepb.ManagerName, Certificates: []tls.Certificate{self}}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{DNSName: nodepb.ManagerName, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			if slices.Contains(pins, roster.Pin(certificate.Raw)) {
				options.Roots.AddCert(certificate)
			} else {
				options.Intermediates.AddCert(certificate)
			}
		}
		_, err := state.PeerCertificates[0].Verify(options)
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
			return ErrStranger
		}
		return err
	}
	_, local, err := handshake(ctx, address, config)
	if err != nil {
		return nil, err
	}
	conn, err := connect(address, config)
	return &Manager{ClientConn: conn, Local: local}, err
}

func handshake(ctx context.Context, address string, config *tls.Config) (tls.ConnectionState, net.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err != nil {
		return tls.ConnectionState{}, nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	defer func() { _ = conn.Close() }()
	return conn.(*tls.Conn).ConnectionState(), conn.LocalAddr(), nil
}

func connect(address string, config *tls.Config) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second, Timeout: 30 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 250 * time.Millisecond, Multiplier: 1.6, MaxDelay: 3 * time.Second}, MinConnectTimeout: connectTimeout,
		}))
}

// Plain drops gRPC's wrapping from an error's text.
func Plain(err error) error {
	if s, ok := status.FromError(err); ok && err != nil {
		return errors.New(s.Message())
	}
	return err
}
