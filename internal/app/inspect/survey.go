package inspect

import (
	"context"
	"fmt"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/apply"
)

// Survey is how an Application would fare under this server.
type Survey struct {
	// Unsupported names the settings that would have no effect, and Rejected the objects that could not be applied.
	Unsupported, Rejected []string
	Diffs                 []v1alpha1.ResourceDiff
}

// Survey renders an Application and tries its objects, hooks included. Nothing is written.
func (in *Inspector) Survey(ctx context.Context, app *v1alpha1.Application) (s Survey, err error) {
	v, err := in.open(ctx, app)
	if err != nil {
		return s, err
	}
	s.Unsupported = v.Unsupported()
	result, prepared, err := v.render(ctx, app.Spec.AllSources(), nil)
	if err != nil {
		return s, err
	}
	s.Unsupported = append(s.Unsupported, result.Warnings...)
	desired := prepared.Desired
	for _, t := range desired.Targets {
		for _, option := range apply.Options(nil).With(t.Directives).Unknown() {
			s.Unsupported = append(s.Unsupported, fmt.Sprintf("%s: the sync option %s has no effect", t.Key, option))
		}
		refusal := v.permit(t.Key)
		if refusal == nil && t.Name != "" {
			refusal = v.Refusal(ctx, desired, t)
		}
		if refusal != nil {
			s.Rejected = append(s.Rejected, v.secret.Text(fmt.Sprintf("%s: %v", t.Key, refusal)))
		}
	}
	s.Diffs, err = v.diffs(ctx, desired)
	return s, err
}
