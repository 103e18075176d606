package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/roster"
)

func clusterCACommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ca", Short: "Print the cluster's root certificate, or rotate its authorities",
		Example: "  slipway cluster ca > root.pem\n  slipway cluster ca rotate", Args: cobra.NoArgs,
	}
	cmd.AddCommand(rotateCACommand())
	return withRoster(cmd, func(ctx context.Context, o *operator, _ []string) error {
		settings, err := o.Settings(ctx)
		if err != nil {
			return err
		}
		if settings.Status.Keys.Root == "" {
			return roster.ErrForeign
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), settings.Status.Keys.Root)
		return err
	})
}

func rotateCACommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace every authority, and the key of the service accounts",
		Long: `Replace every authority and the key of the service accounts, one machine at a time, and renew
your kubeconfig on the way. Every other kubeconfig with a certificate, and both join tokens, stop working.
The managers carry on if this command ends. Run it again to follow a rotation that is under way.`,
		Example: `  slipway cluster ca rotate
  slipway cluster ca rotate --root-cert root.pem --root-key root-key.pem
  slipway cluster ca rotate --external-ca https://ca.example.com/api/v1/cfssl/sign --external-ca-cert ca.pem`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	certFile := flags.String("root-cert", "", "`FILE` with the certificate of the new root (default: one is made)")
	keyFile := flags.String("root-key", "", "`FILE` with its key")
	external := new(clusterapi.ExternalCA)
	flags.StringArrayVar(&external.URLs, "external-ca", nil, "`URL` at which CFSSL is to sign the nodes' certificates (repeatable)")
	externalFile := flags.String("external-ca-cert", "", "`FILE` with the certificate under which it signs")
	flags.StringVar(&external.Profile, "external-ca-profile", "", "its signing `PROFILE`")
	internal := flags.Bool("no-external-ca", false, "have the managers sign the nodes' certificates again")
	cmd.MarkFlagsRequiredTogether("root-cert", "root-key")
	cmd.MarkFlagsRequiredTogether("external-ca", "external-ca-cert")
	cmd.MarkFlagsMutuallyExclusive("external-ca", "no-external-ca")
	return withLongTimeout(withRoster(cmd, func(ctx context.Context, o *operator, _ []string) (err error) {
		var root *pki.Pair
		if *certFile != "" {
			cert, certErr := datadir.ReadText(*certFile)
			key, keyErr := datadir.ReadText(*keyFile)
			if err := errors.Join(certErr, keyErr); err != nil {
				return err
			}
			root = &pki.Pair{Cert: string(cert), Key: string(key)}
		}
		if *externalFile != "" {
			if external.CACert, err = readAuthority(*externalFile); err != nil {
				return err
			}
		} else if external.Profile != "" {
			return usagef("--external-ca-profile needs --external-ca")
		} else {
			external = nil
		}
		o.awaitManager(ctx)
		var before *clusterapi.CASettings
		if _, err := o.ChangeSettings(ctx, func(s *clusterapi.ClusterSettings) error {
			if before = s.Spec.CA.DeepCopy(); roster.CAPending(s) && s.Status.Keys.Message == "" {
				before = nil
				return nil
			}
			if external != nil || *internal {
				s.Spec.CA.External = external
			}
			s.Status.Keys.Message = ""
			return o.AskForRoots(ctx, s, root)
		}); err != nil {
			return err
		}
		if before != nil {
			return o.followCA(ctx, before)
		}
		o.say("A rotation is under way already, and this follows it.")
		if err := o.followCA(ctx, nil); err != nil {
			return err
		}
		return o.checkFollowed(ctx, root, external, *internal)
	}))
}

// checkFollowed fails if a rotation that another command began has not done what this one's flags ask for.
func (o *operator) checkFollowed(ctx context.Context, root *pki.Pair, external *clusterapi.ExternalCA, internal bool) error {
	s, err := o.Settings(ctx)
	if err != nil {
		return err
	}
	done := (external == nil && !internal) || equality.Semantic.DeepEqual(s.Spec.CA.External, external)
	if root != nil {
		wanted, wantedErr := pki.ParseCertificate(root.Cert)
		present, presentErr := pki.ParseCertificate(s.Status.Keys.Root)
		done = done && wantedErr == nil && presentErr == nil && wanted.Equal(present)
	}
	if !done {
		return errors.New("that rotation was begun with other flags than these; run this again to begin yours")
	}
	return nil
}

// awaitManager gives a manager half a minute to come back, since a rotation that is under way restarts its API server.
func (o *operator) awaitManager(ctx context.Context) {
	var said bool
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		_, err := o.Settings(ctx)
		away := errors.As(err, new(*net.OpError)) || apierrors.IsServiceUnavailable(err)
		if away && !said {
			said = true
			o.say("waiting for the manager at " + o.config.Host)
		}
		return !away, nil
	})
	o.awaitRoles(ctx)
}

// readAuthority leaves out all but the certificate, since the settings can be read by every machine.
func readAuthority(file string) (string, error) {
	text, err := datadir.ReadText(file)
	if err != nil {
		return "", err
	}
	cert, err := pki.AuthorityCertificate(string(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	return cert, nil
}

// followCA puts before back if the managers cannot begin, so that no rotation starts later, unwatched.
func (o *operator) followCA(ctx context.Context, before *clusterapi.CASettings) error {
	var renewed bool
	err := o.followRotation(ctx, roster.CAPending, func(ctx context.Context, keys clusterapi.KeysStatus) (err error) {
		// From this step on, every manager signs with the new keys.
		if r := keys.Rotation; !renewed && r != nil && r.Kind == clusterapi.RotateCA && (r.Step == clusterapi.StepReissue || r.Step == clusterapi.StepDrop) {
			err = o.renewKubeconfig(ctx, keys.Root)
			renewed = err == nil
		}
		return err
	})
	if errors.As(err, new(notBegun)) && before != nil {
		_, undo := o.ChangeSettings(ctx, func(s *clusterapi.ClusterSettings) error {
			asked := s.Spec.CA.Generation
			s.Spec.CA.Generation, s.Spec.CA.External = before.Generation, before.External
			return o.ForgetSuppliedRoot(ctx, asked)
		})
		return errors.Join(err, undo)
	}
	if err != nil && ctx.Err() != nil && !renewed {
		o.say("warning: your kubeconfig has not been renewed. Unless it is a manager's own, run this again before the rotation ends, or you must copy client/kubeconfig from a manager.")
	}
	if err == nil {
		o.say("The authorities are new, and the old ones are refused. Take a backup, since an earlier one brings them back.")
	}
	return err
}

func secretsKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "secrets-key", Short: "Rotate the key that encrypts Secrets in etcd", Example: "  slipway cluster secrets-key rotate"}
	rotate := &cobra.Command{
		Use: "rotate", Short: "Encrypt every Secret with a new key, and drop the old one",
		Long:    "Encrypt every Secret with a new key, and drop the old one. The managers carry on if this command ends.\nRun it again to follow a rotation that is under way.",
		Example: cmd.Example, Args: cobra.NoArgs,
	}
	cmd.AddCommand(withLongTimeout(withRoster(rotate, func(ctx context.Context, o *operator, _ []string) error {
		o.awaitManager(ctx)
		_, err := o.ChangeSettings(ctx, func(s *clusterapi.ClusterSettings) error {
			if s.Status.Keys.Root == "" {
				return roster.ErrForeign
			}
			if !roster.SecretsKeyPending(s) {
				s.Spec.Encryption.SecretsKeyGeneration = s.Status.Keys.SecretsKeyGeneration + 1
			}
			return nil
		})
		if err == nil {
			err = o.followRotation(ctx, roster.SecretsKeyPending, func(context.Context, clusterapi.KeysStatus) error { return nil })
		}
		if err == nil {
			o.say("Every Secret is encrypted with the new key.")
		}
		return err
	})))
	return cmd
}

// withLongTimeout has a command wait without limit, unless it is told one.
func withLongTimeout(cmd *cobra.Command) *cobra.Command {
	flag := cmd.Flags().Lookup("timeout")
	_ = flag.Value.Set("0s") // a duration
	flag.DefValue = flag.Value.String()
	return cmd
}

// notBegun is the managers' reason not to start a rotation.
type notBegun struct{ error }

// followRotation shows progress until nothing is pending. Each manager restarts on the way, and a
// manager's own kubeconfig changes, so the file is read for each request and failures are waited out.
func (o *operator) followRotation(ctx context.Context, pending func(*clusterapi.ClusterSettings) bool, seen func(context.Context, clusterapi.KeysStatus) error) error {
	show, last, answered := timedLines(o.cmd), "", time.Now()
	for {
		step, cancel := context.WithTimeout(ctx, 20*time.Second)
		settings, err := o.reread(step)
		if err == nil {
			err = seen(step, settings.Status.Keys)
		}
		cancel()
		line := last
		switch {
		case err == nil && !pending(settings):
			return nil
		case err == nil && settings.Status.Keys.Message != "":
			return notBegun{fmt.Errorf("nothing has changed: %s", settings.Status.Keys.Message)}
		case err == nil:
			line, answered = describeRotation(settings.Status.Keys.Rotation), time.Now()
		case apierrors.IsUnauthorized(err) && time.Since(answered) > time.Minute:
			return errors.New("the cluster no longer accepts your kubeconfig; copy client/kubeconfig from a manager's data folder")
		case time.Since(answered) > 30*time.Second:
			line = "waiting for the manager at " + o.config.Host + ": " + err.Error()
		}
		if line != last && ctx.Err() == nil {
			last = line
			show(line)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; the managers carry on, and 'slipway cluster status' shows how far they are", context.Cause(ctx))
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (o *operator) reread(ctx context.Context) (*clusterapi.ClusterSettings, error) {
	config, err := loadKubeconfig(o.rules)
	if err != nil {
		return nil, err
	}
	next, err := newOperator(o.cmd, config)
	if err != nil {
		return nil, err
	}
	o.Roster, o.config = next.Roster, next.config
	return o.Settings(ctx)
}

func describeRotation(r *clusterapi.RotationStatus) string {
	if r == nil {
		return "waiting until every manager has the present keys"
	}
	return r.String()
}
