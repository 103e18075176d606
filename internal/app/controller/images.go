package controller

import (
	"time"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/apply"
)

// buildImages holds a sync until its images exist. It returns nil and no error if they do.
func (p *pass) buildImages(op *v1alpha1.Operation, target *rendering) (*apply.Outcome, error) {
	if len(target.unbuilt) == 0 || op.Sync.DryRun {
		return nil, nil
	}
	name, add := p.app.Name, p.c.queue.add
	waiting, err := p.c.Images.Advance(p.c.ctx, name, op.InfoValue(infoAttempt), target.unbuilt, func() { add(name) })
	switch {
	case p.c.ctx.Err() != nil:
		return nil, errInterrupted
	case err != nil:
		return &apply.Outcome{Phase: v1alpha1.OperationFailed, Message: err.Error()}, nil
	case waiting != "":
		return &apply.Outcome{Phase: v1alpha1.OperationRunning, Message: waiting, Wake: 2 * time.Second}, nil
	}
	// The next render has the digests.
	p.st.pinned = nil
	return &apply.Outcome{Phase: v1alpha1.OperationRunning, Message: "the images are built", Wake: time.Millisecond}, nil
}
