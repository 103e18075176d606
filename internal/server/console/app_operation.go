package console

import (
	"cmp"
	"fmt"
	"slices"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// progress is a sync, wave by wave.
type progress struct {
	Operation   *v1alpha1.OperationState
	State       state
	What, By    string
	Revisions   []string
	Waves       []*wave
	Done, Total int
}

type wave struct {
	phase  v1alpha1.SyncPhase
	number int64
	Name   string
	State  state
	Steps  []step
}

type step struct {
	Kind, Name, Message string
	State               state
}

var (
	phaseOrder = []v1alpha1.SyncPhase{v1alpha1.PhasePreSync, v1alpha1.PhaseSync, v1alpha1.PhasePostSync, v1alpha1.PhaseSyncFail}
	inProgress = state{"In progress", busy}
)

func initiator(by v1alpha1.OperationInitiator) string {
	if by.Automated {
		return "automated sync"
	}
	return cmp.Or(by.Username, "an unnamed user")
}

func stepState(r v1alpha1.ResourceResult, of v1alpha1.OperationPhase) state {
	// A sync does not wait for the health of its last wave, whose results stay as running.
	switch running := r.HookPhase == v1alpha1.OperationRunning; {
	case running && !of.Completed():
		return inProgress
	case running && of != v1alpha1.OperationSucceeded:
		return state{"Not ready", warn}
	case stateOf(r.HookPhase).Tone == bad || r.Status == v1alpha1.ResultSyncFailed:
		return state{"Failed", bad}
	case r.Status == v1alpha1.ResultPruneSkipped:
		return state{"Not pruned", paused}
	case r.Status == v1alpha1.ResultPruned:
		return state{"Pruned", good}
	}
	return state{"Done", good}
}

// progressOf returns the running sync or else the last, and nil if there is none or it has yet to begin.
func progressOf(app *v1alpha1.Application) *progress {
	op := app.Status.OperationState
	if op == nil || app.Operation != nil && op.Phase.Completed() {
		return nil
	}
	p := &progress{Operation: op, State: stateOf(op.Phase), What: "Sync", By: initiator(op.Operation.InitiatedBy)}
	if op.Phase == v1alpha1.OperationRunning {
		p.State = inProgress
	}
	request := cmp.Or(op.Operation.Sync, &v1alpha1.SyncOperation{})
	if request.DryRun {
		p.What = "Dry run"
	} else if op.Operation.InfoValue(v1alpha1.InfoRollback) != "" {
		p.What = "Rollback"
	}
	waveOf := map[string]int64{}
	for _, r := range app.Status.Resources {
		waveOf[objectID(r.Group, r.Kind, r.Namespace, r.Name)] = r.SyncWave
	}
	result, begun := cmp.Or(op.SyncResult, &v1alpha1.SyncOperationResult{}), map[string]bool{}
	p.Revisions = result.AllRevisions()
	for _, r := range result.Resources {
		id := objectID(r.Group, r.Kind, r.Namespace, r.Name)
		number, known := waveOf[id]
		begun[id] = true
		phase := cmp.Or(r.SyncPhase, v1alpha1.PhaseSync)
		// Results are in the order of their steps. An object that is gone has no wave any more, and goes with the step before it.
		if last := len(p.Waves) - 1; !known && last >= 0 && p.Waves[last].phase == phase {
			number = p.Waves[last].number
		}
		p.add(phase, number, step{r.Kind, r.Name, r.Message, stepState(r, op.Phase)})
	}
	for _, r := range app.Status.Resources {
		if !op.Phase.Completed() && len(request.Resources) == 0 && !r.Hook && (request.Prune || !r.RequiresPruning) && !begun[objectID(r.Group, r.Kind, r.Namespace, r.Name)] {
			p.add(v1alpha1.PhaseSync, r.SyncWave, step{Kind: r.Kind, Name: r.Name, State: stateOf("Waiting")})
		}
	}
	slices.SortStableFunc(p.Waves, func(a, b *wave) int {
		return cmp.Or(cmp.Compare(slices.Index(phaseOrder, a.phase), slices.Index(phaseOrder, b.phase)), cmp.Compare(a.number, b.number))
	})
	return p
}

func (p *progress) add(phase v1alpha1.SyncPhase, number int64, s step) {
	at := slices.IndexFunc(p.Waves, func(w *wave) bool { return w.phase == phase && w.number == number })
	if at < 0 {
		name := fmt.Sprintf("Wave %d", number)
		if phase != v1alpha1.PhaseSync {
			name = fmt.Sprintf("%s hooks, wave %d", phase, number)
		}
		at, p.Waves = len(p.Waves), append(p.Waves, &wave{phase: phase, number: number, Name: name, State: state{"Done", good}})
	}
	w, skipped := p.Waves[at], s.State.Word == "Not pruned"
	if w.Steps = append(w.Steps, s); urgency[s.State.Tone] < urgency[w.State.Tone] && !skipped {
		w.State = s.State
	}
	if p.Total++; s.State.Tone == good || skipped {
		p.Done++
	}
}

type operationView struct {
	*appView
	Progress *progress
}

func loadOperation(v *visit) (*operationView, error) {
	app, err := loadApp(v, "Last sync")
	if err != nil {
		return nil, err
	}
	return &operationView{app, progressOf(app.App)}, nil
}

type historyView struct {
	*appView
	Entries []historyEntry
}

type historyEntry struct {
	v1alpha1.RevisionHistory
	By      string
	Commits []commit
}

func (v *visit) historyEntry(entry v1alpha1.RevisionHistory) historyEntry {
	return historyEntry{entry, initiator(entry.InitiatedBy), v.describe(sourcesOf(entry.AllSources(), entry.AllRevisions()), new(int32(entry.ID)))}
}

func loadHistory(v *visit) (*historyView, error) {
	app, err := loadApp(v, "History")
	if err != nil {
		return nil, err
	}
	view := &historyView{appView: app}
	for _, entry := range slices.Backward(app.App.Status.History) {
		view.Entries = append(view.Entries, v.historyEntry(entry))
	}
	return view, nil
}
