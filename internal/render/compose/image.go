package compose

import (
	"fmt"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
)

// image sets the image that a service has if nothing is built.
func (s *service) image() error {
	policy := map[string]corev1.PullPolicy{
		types.PullPolicyAlways: corev1.PullAlways, types.PullPolicyNever: corev1.PullNever, types.PullPolicyMissing: corev1.PullIfNotPresent,
	}[s.in.PullPolicy]
	switch s.out.Image = s.in.Image; {
	case s.in.Build != nil && s.in.Image != "":
		s.build("the image %s is used as it is", s.in.Image)
	case s.in.Build != nil:
		// Compose's name for it. A registry's image of that name would be a stranger's.
		s.out.Image, policy = s.Name+"-"+s.in.Name, corev1.PullNever
		s.build("no task starts until you build %s and load it with 'slipway image import', or name an image", s.out.Image)
	}
	s.out.PullPolicy = string(policy)
	if _, err := reference.ParseNormalizedNamed(s.out.Image); err != nil && s.in.Image != "" {
		return fmt.Errorf("image: %q: %w", s.out.Image, err)
	}
	return nil
}
