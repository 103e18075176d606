package controller

import (
	"context"
	"time"

	"slipway.dev/slipway/internal/app/evidence"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
)

const (
	// firstLook gives pods time to start before anybody asks why they have not.
	firstLook = time.Second
	lastLook  = time.Minute
)

// explainHealth adds to the health's message what keeps pods from running.
func (p *pass) explainHealth(ctx context.Context) {
	status := &p.app.Status
	awaited := false
	for _, resource := range status.Resources {
		object := p.liveObject(resource)
		if object == nil || !object.Health.AwaitsPods {
			continue
		}
		if awaited = true; !p.counts(object) || object.Health.Status != status.Health.Status {
			continue
		}
		if obstacle := p.Obstacle(ctx, object); obstacle.Message != "" {
			status.Health.Message = p.public(describe(object.Key, obstacle.Message))
			return
		}
	}
	if !awaited {
		p.st.obstacles = nil
	}
}

// Obstacle implements apply.Host. It looks less often the longer an object has waited.
func (p *pass) Obstacle(ctx context.Context, object *live.Object) health.Obstacle {
	seen, at := p.st.obstacles[object.Key], time.Now()
	if seen == nil || seen.fields != object.Fields {
		seen = &sighting{fields: object.Fields, since: at, next: at.Add(firstLook)}
		if p.st.obstacles == nil {
			p.st.obstacles = map[live.Key]*sighting{}
		}
		p.st.obstacles[object.Key] = seen
	}
	if !at.Before(seen.next) || seen.since.Equal(at) && !p.operating() && p.stored.Status.Health.Status == object.Health.Status {
		seen.obstacle = p.evidence().Obstacle(ctx, object.Key)
		seen.next = at.Add(min(max(at.Sub(seen.since)/8, firstLook), lastLook))
		if object.Kind == "StatefulSet" && p.operating() && p.awaitsHealth() && seen.obstacle.Message == "" {
			if err := p.evidence().Unstick(ctx, object.Key); err != nil {
				p.c.Log.Warn("replacing a broken pod", "app", p.app.Name, "error", err)
			}
		}
	}
	p.wakeIn(time.Until(seen.next))
	return seen.obstacle
}

// Evidence implements apply.Host.
func (p *pass) Evidence(ctx context.Context, key live.Key) string {
	return p.evidence().Report(ctx, key)
}

func (p *pass) evidence() evidence.Reader {
	return evidence.Reader{Client: p.scope.Client, Catalog: p.scope.Catalog}
}
