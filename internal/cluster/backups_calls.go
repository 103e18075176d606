//go:build linux

package cluster

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/backup"
	"slipway.dev/slipway/internal/cluster/remote"
)

const backupPiece = 256 << 10

// backupService implements slipway.node.v1.Backups, for the callers that admit lets in.
type backupService struct {
	nodepb.UnimplementedBackupsServer
	admit func(context.Context) (archivist, error)
}

func (s backupService) Take(request *nodepb.TakeRequest, stream nodepb.Backups_TakeServer) error {
	a, err := s.admit(stream.Context())
	if err != nil {
		return statusOf(err)
	}
	if request.GetClusterId() != hex.EncodeToString(a.desk.Cluster.ID) {
		return statusOf(fault.Precondition.Errorf("the manager in %s is of another cluster than the kubeconfig; name its folder with --data-dir", a.m.Dir))
	}
	if err := backup.CheckRecipients(request.GetRecipients()); err != nil {
		return statusOf(fault.Invalid.Errorf("%w", err))
	}
	w := bufio.NewWriterSize(pieceWriter{stream}, backupPiece)
	if err := a.take(stream.Context(), w, request.GetRecipients()); err != nil {
		return statusOf(err)
	}
	return w.Flush()
}

type pieceWriter struct{ stream nodepb.Backups_TakeServer }

func (w pieceWriter) Write(data []byte) (int, error) {
	if err := w.stream.Send(&nodepb.TakeResponse{Data: slices.Clone(data)}); err != nil {
		return 0, err
	}
	return len(data), nil
}

// serveLocally is for a cluster with no node port. Whoever can open the socket can also read the administrator's kubeconfig.
func (a archivist) serveLocally(ctx context.Context) (stop func(), err error) {
	// Through the handle, the socket's path is short enough wherever the folder is.
	folder, err := os.Open(a.m.Dir.Path("run"))
	if err != nil {
		return nil, err
	}
	listener, err := listenPrivately(ctx, remote.BackupSocket(folder), a.m.Settings.Caller)
	if err != nil {
		_ = folder.Close()
		return nil, fmt.Errorf("make the socket for backups: %w", err)
	}
	server := grpc.NewServer()
	nodepb.RegisterBackupsServer(server, backupService{admit: func(context.Context) (archivist, error) { return a, nil }})
	go func() {
		_ = server.Serve(listener) // it ends with Stop
		_ = folder.Close()
	}()
	return server.Stop, nil
}

// admitAdministrator wants a certificate whose holder Kubernetes lets do anything, since a backup holds every key.
func (a *agent) admitAdministrator(ctx context.Context) (archivist, error) {
	office := a.office.Load()
	if office == nil {
		return archivist{}, errNoManager
	}
	var chain []*x509.Certificate
	if caller, ok := peer.FromContext(ctx); ok {
		info, _ := caller.AuthInfo.(credentials.TLSInfo)
		chain = info.State.PeerCertificates
	}
	if len(chain) == 0 {
		return archivist{}, fault.Unauthenticated.Errorf("present an administrator's client certificate")
	}
	options := x509.VerifyOptions{Roots: office.desk.Keys().Client.Pool(), Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return archivist{}, fault.Unauthenticated.Errorf("the client certificate is not valid in this cluster: %w", err)
	}
	subject := chain[0].Subject
	review, err := office.desk.Roster.Kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: subject.CommonName, Groups: subject.Organization,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return archivist{}, fault.Unavailable.Errorf("ask Kubernetes for the caller's rights: %w", err)
	}
	if !review.Status.Allowed {
		return archivist{}, fault.Denied.Errorf("a backup holds every key of the cluster, and %q is not one of its administrators", subject.CommonName)
	}
	slog.Info("taking a backup", "for", subject.CommonName)
	return archivist{a.m, office.desk}, nil
}
