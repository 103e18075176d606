package roster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
)

const (
	// tokenSecret has, for each role, the secret part of its token and when that expires.
	tokenSecret          = "slipway-join-tokens"
	expirySuffix         = ".expires"
	defaultTokenLifetime = 24 * time.Hour
)

var tokenForm = regexp.MustCompile(`^SLWTKN-1-([0-9a-f]{64})-([a-z2-7]{26})$`)

// ErrAlone is returned for the tokens of a cluster that no machine can reach.
var ErrAlone = fault.Precondition.Errorf("no machine can join this cluster, because no manager has an address; for one that 'slipway up' made, run 'slipway down' and then 'slipway node run --advertise ADDRESS'")

// Token lets machines join. It does not say in which role: only the managers know.
type Token struct {
	// CA is the SHA-256, in hex, of the root certificate by which the joining machine knows the managers.
	CA     string
	secret string
}

// ParseToken checks the form of a token. Its error does not quote the text.
func ParseToken(text string) (Token, error) {
	match := tokenForm.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return Token{}, errors.New("that is not a whole join token; 'slipway cluster join-token worker' prints one")
	}
	return Token{CA: match[1], secret: match[2]}, nil
}

// FindToken returns the one token in text, which may be all that a command printed. Its error does not quote the text.
func FindToken(text string) (string, error) {
	tokens := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !tokenForm.MatchString(word) })
	switch tokens = slices.Compact(tokens); len(tokens) {
	case 0:
		return "", errors.New("it holds no whole join token; 'slipway cluster join-token worker' prints one")
	case 1:
		return tokens[0], nil
	}
	return "", errors.New("it holds several join tokens; keep the one for this machine's role")
}

// Pin returns the form in which a token names a root certificate, given in DER.
func Pin(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// Invitation is all that a machine needs to join in a role.
type Invitation struct {
	Role     clusterapi.Role `json:"role"`
	Token    string          `json:"token"`
	Expires  time.Time       `json:"expiresAt"`
	Managers []string        `json:"managers"` // HOST:PORT of their node APIs
}

// Invite returns the token of a role. It makes a new one if the last has expired, or to rotate it.
func (r *Roster) Invite(ctx context.Context, role clusterapi.Role, rotate bool) (Invitation, error) {
	invitation := Invitation{Role: role}
	if role != clusterapi.Worker && role != clusterapi.Manager {
		return invitation, fault.Invalid.Errorf("%q is no role; use worker or manager", role)
	}
	nodes, err := r.List(ctx)
	if err != nil {
		return invitation, err
	}
	for _, n := range nodes {
		if n.Votes() && n.Endpoint != "" {
			invitation.Managers = append(invitation.Managers, n.Endpoint)
		}
	}
	if len(invitation.Managers) == 0 {
		return invitation, ErrAlone
	}
	// Read each time, so that a token follows the cluster's root.
	trust, err := r.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
	if err != nil {
		return invitation, fmt.Errorf("read the cluster's root certificate: %w", err)
	}
	root, _ := pem.Decode([]byte(trust.Data["ca.crt"]))
	if root == nil {
		return invitation, errors.New("the ConfigMap kube-system/kube-root-ca.crt holds no certificate")
	}
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		stored, err := r.tokens(ctx)
		if err != nil {
			return err
		}
		if rotate || len(stored.Data[string(role)]) == 0 || !time.Now().Before(expiry(stored, role)) {
			if err := r.renew(ctx, stored, role); err != nil {
				return err
			}
		}
		invitation.Token, invitation.Expires = fmt.Sprintf("SLWTKN-1-%s-%s", Pin(root.Bytes), stored.Data[string(role)]), expiry(stored, role)
		return nil
	})
	if err != nil {
		return Invitation{}, err
	}
	return invitation, nil
}

func (r *Roster) renew(ctx context.Context, stored *corev1.Secret, role clusterapi.Role) error {
	settings, err := r.Settings(ctx)
	if err != nil {
		return err
	}
	if stored.Data == nil {
		stored.Data = map[string][]byte{}
	}
	expires := time.Now().Add(cmp.Or(settings.Spec.Join.TokenLifetime.Duration, defaultTokenLifetime))
	stored.Data[string(role)], stored.Data[string(role)+expirySuffix] = []byte(strings.ToLower(rand.Text()[:26])), []byte(expires.UTC().Format(time.RFC3339))
	if secrets := r.Kube.CoreV1().Secrets(metav1.NamespaceSystem); stored.ResourceVersion == "" {
		_, err = secrets.Create(ctx, stored, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, stored, metav1.UpdateOptions{})
	}
	return err
}

func (r *Roster) tokens(ctx context.Context) (*corev1.Secret, error) {
	stored, err := r.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, tokenSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: tokenSecret}}, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the join tokens: %w", err)
	}
	return stored, nil
}

// expiry is in the past for a time that cannot be read.
func expiry(stored *corev1.Secret, role clusterapi.Role) time.Time {
	expires, _ := time.Parse(time.RFC3339, string(stored.Data[string(role)+expirySuffix]))
	return expires
}

// RoleOf returns the role that a token grants. A token that grants none gives a fault.Unauthenticated.
func (r *Roster) RoleOf(ctx context.Context, text string) (clusterapi.Role, error) {
	token, err := ParseToken(text)
	if err != nil {
		return "", fault.Unauthenticated.Errorf("%w", err)
	}
	stored, err := r.tokens(ctx)
	if err != nil {
		return "", err
	}
	for _, role := range []clusterapi.Role{clusterapi.Worker, clusterapi.Manager} {
		if subtle.ConstantTimeCompare([]byte(token.secret), stored.Data[string(role)]) != 1 {
			continue
		}
		if expires := expiry(stored, role); !time.Now().Before(expires) {
			return "", fault.Unauthenticated.Errorf("the join token expired at %s; 'slipway cluster join-token %s' prints a new one", expires.Format(time.RFC3339), role)
		}
		return role, nil
	}
	return "", fault.Unauthenticated.Errorf("the join token is wrong, or has been rotated")
}
