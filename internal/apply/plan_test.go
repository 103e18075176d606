package apply

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

func TestAPlanKeepsItsOrderingRules(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	kinds := []live.Key{{Kind: "Namespace"}, {Kind: "ConfigMap"}, {Group: "apps", Kind: "Deployment"}, {Group: "example.com", Kind: "Widget"}, {Group: "argoproj.io", Kind: "Application"}}
	for range 2000 {
		tasks := make([]*task, random.IntN(12))
		for i := range tasks {
			key, directives := kinds[random.IntN(len(kinds))], Directives{annotationWave: fmt.Sprint(random.IntN(5) - 2)}
			key.Name = fmt.Sprint(i)
			tasks[i] = &task{Item: Item{Key: key, Target: &Target{Directives: directives}}, phase: v1alpha1.PhaseSync}
			switch random.IntN(4) {
			case 0:
				tasks[i].Target, tasks[i].Live = nil, &live.Object{Directives: directives}
			case 1:
				tasks[i].phase = phases[random.IntN(3)]
				directives[annotationHook] = string(tasks[i].phase)
			}
		}
		last := random.IntN(2) == 0
		waves := plan(slices.Clone(tasks), func(Item) bool { return last })
		order := slices.Concat(waves...)
		if len(order) != len(tasks) {
			t.Fatalf("%d tasks became %d", len(tasks), len(order))
		}
		waveOf := func(t *task) int { return slices.IndexFunc(waves, func(w wave) bool { return slices.Contains(w, t) }) }
		for _, a := range tasks {
			for _, b := range tasks {
				before, gap := slices.Index(order, a) < slices.Index(order, b), b.Directives().Wave()-a.Directives().Wave()
				var rule string
				switch {
				case a.phase != b.phase:
					if slices.Index(phases, a.phase) < slices.Index(phases, b.phase) && waveOf(a) >= waveOf(b) {
						rule = "phases run in order"
					}
				case a.prune() && b.prune() && gap < 0 && !before:
					rule = "the highest wave is pruned first"
				case a.prune():
				case b.prune() && last && waveOf(a) >= waveOf(b):
					rule = "PruneLast waits for all else"
				case b.prune() && a.Kind == "Application" && !before:
					rule = "a child Application exists before its parent prunes"
				case !b.prune() && gap > 0 && waveOf(a) >= waveOf(b):
					rule = "waves run in order"
				case !b.prune() && gap == 0 && (waveOf(a) != waveOf(b) || rankOf(a.Kind) < rankOf(b.Kind) && !before):
					rule = "a wave runs together, by kind"
				}
				if rule != "" {
					t.Fatalf("%s and %s break the rule that %s", a.Key, b.Key, rule)
				}
			}
		}
	}
}

func TestGeneratedHookNamesFitAndAreStableWithinAnAttempt(t *testing.T) {
	prefix := "a-very-long-prefix-that-leaves-no-room-for-a-suffix-of-any-size-"
	d := &Desired{Targets: []*Target{{Key: live.Key{Kind: "Job", Name: prefix}, generated: true, Directives: Directives{annotationHook: "PreSync, PostSync"}}}}
	names := func(attempt string) (names []string) {
		for _, t := range hookTasks(d, attempt, phases...) {
			names = append(names, t.Name)
		}
		return names
	}
	first := names("1")
	if len(first) != 2 || len(first[0]) != maxHookName || first[0] == first[1] || !slices.Equal(first, names("1")) || first[0] == names("2")[0] {
		t.Errorf("got %v and then %v", first, names("2"))
	}
}
