package remote

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/roster"
)

// BackupSocket is the path of a manager's local socket, for as long as its folder run/ is open.
func BackupSocket(run *os.File) string { return datadir.SocketIn(run, "backup.sock") }

// DialAsUser calls a manager with the certificate of a kubeconfig, and trusts what that does.
func DialAsUser(ctx context.Context, address string, config *rest.Config) (*Manager, error) {
	config = rest.CopyConfig(config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, err
	}
	self, err := tls.X509KeyPair(config.CertData, config.KeyData)
	if err != nil {
		return nil, errors.New("the kubeconfig has no client certificate; use the one that 'slipway cluster init' wrote")
	}
	var pins []string
	for block, more := pem.Decode(config.CAData); block != nil; block, more = pem.Decode(more) {
		pins = append(pins, roster.Pin(block.Bytes))
	}
	return DialManager(ctx, address, self, pins)
}

// TakeBackup copies a new backup to w.
func TakeBackup(ctx context.Context, manager grpc.ClientConnInterface, clusterID string, w io.Writer, recipients []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := nodepb.NewBackupsClient(manager).Take(ctx, &nodepb.TakeRequest{Recipients: recipients, ClusterId: clusterID})
	for err == nil {
		var piece *nodepb.TakeResponse
		if piece, err = stream.Recv(); err == nil {
			_, err = w.Write(piece.GetData())
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return Plain(err)
}

// TakeLocalBackup is TakeBackup for the manager that runs from dir.
func TakeLocalBackup(ctx context.Context, dir datadir.Dir, clusterID string, w io.Writer, recipients []string) error {
	run, err := os.Open(dir.Path("run"))
	if err != nil {
		return fmt.Errorf("the cluster has no node port, so run this on its machine, with its --data-dir: %w", err)
	}
	defer func() { _ = run.Close() }()
	conn, err := grpc.NewClient("passthrough:///local", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", BackupSocket(run))
		}))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return TakeBackup(ctx, conn, clusterID, w, recipients)
}
