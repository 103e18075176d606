package orchestrate_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/placement"
)

func randomPace(random *rand.Rand, order string, actions ...string) *slipway.UpdateConfig {
	return &slipway.UpdateConfig{
		Parallelism: new(random.Int32N(4)), Delay: pick[slipway.Duration](random, "", "1s", "6s"), Monitor: pick[slipway.Duration](random, "", "1s"),
		FailureAction: pick(random, actions...), MaxFailureRatio: pick(random, "", "0.5"), Order: order,
	}
}

// disturb does one thing that an operator or a fault might.
func (s *simulation) disturb(order string) {
	random := s.random
	node := &s.nodes[random.IntN(len(s.nodes))]
	switch random.IntN(8) {
	case 0, 1, 2:
		s.submit(func(spec *slipway.ServiceSpec) {
			spec.Task.Container.Image, spec.IsRollback = pick(random, stays, stays, fails, failsLate, completes, absent), false
			spec.Task.ForceUpdate += random.Int64N(2)
			spec.Task.Restart = &slipway.RestartPolicy{Condition: pick(random, "", "none", "on-failure"), Delay: "1s", MaxAttempts: random.Int64N(3)}
			spec.Task.Placement = pick(random, nil, &slipway.Placement{Constraints: []string{"node.labels.fit == YES"}})
			spec.Update = randomPace(random, order, "pause", "continue", "rollback")
			spec.Rollback = randomPace(random, order, "pause", "continue")
		})
	case 3:
		if !s.service.Spec.Mode.Global() {
			s.submit(func(spec *slipway.ServiceSpec) { spec.Replicas = new(random.Int32N(7)) })
		}
	case 4:
		if _, previous := s.service.Specs(); previous != nil {
			s.submit(func(spec *slipway.ServiceSpec) { *spec, spec.IsRollback = *previous.DeepCopy(), true })
		}
	case 5:
		node.Availability = pick(random, placement.Active, placement.Active, placement.Pause, placement.Drain)
		node.Labels = map[string]string{"fit": pick(random, "yes", "yes", "no")}
	case 6:
		node.Down = !node.Down
		node.Ready = !node.Down
	case 7:
		if tasks := s.status().Tasks; len(tasks) > 0 {
			if pod := s.pods[pick(random, tasks...).ID]; pod != nil {
				pod.Deleted = true
			}
		}
	}
}

func TestWhateverHappensASlotHasOneLiveTaskAndTheServiceConverges(t *testing.T) {
	seeded(t, 150, func(t *testing.T, seed uint64) {
		spec, order, most := running(stays, 4), slipway.OrderStopFirst, 1
		if seed%3 == 0 {
			order, most = slipway.OrderStartFirst, 2
		}
		if seed%4 == 0 {
			spec.Mode, spec.Replicas = slipway.ModeGlobal, nil
		}
		s := simulate(t, seed, 3, spec)
		s.history = int(seed % 5)
		safe := func() {
			for slot, live := range s.live() {
				s.expect(live <= most, "slot %s has %d live tasks", slot, live)
			}
		}
		for range 25 {
			s.run(time.Duration(s.random.IntN(16))*tick, safe)
			s.disturb(order)
		}

		for i := range s.nodes {
			s.nodes[i] = placement.Node{Name: s.nodes[i].Name, Ready: true, Availability: placement.Active, Labels: map[string]string{"fit": "yes"}}
		}
		s.submit(func(spec *slipway.ServiceSpec) {
			spec.Task, spec.IsRollback = slipway.TaskSpec{Container: slipway.Container{Image: stays}, ForceUpdate: 1000}, false
		})
		s.run(3*time.Minute, safe)
		want := len(s.nodes)
		if replicas := s.service.Spec.Replicas; replicas != nil {
			want = int(*replicas)
		}
		images, _ := s.serving()
		s.expect(s.status().Phase == slipway.PhaseRunning && slices.Equal(images, slices.Repeat([]string{stays}, want)), "want %d tasks of the last spec", want)
		s.expect(len(s.status().Tasks) <= want*max(1, s.history), "the history is past its limit of %d", s.history)
		made := s.status().TasksMade
		s.run(30 * time.Second)
		s.expect(s.status().TasksMade == made, "a service at rest made tasks")
	})
}

func TestAnUpdateKeepsItsParallelismAndDelay(t *testing.T) {
	seeded(t, 60, func(t *testing.T, seed uint64) {
		const replicas = 6
		s := simulate(t, seed, 2, running(stays, replicas))
		s.run(30 * time.Second)
		pace := randomPace(s.random, pick(s.random, slipway.OrderStopFirst, slipway.OrderStartFirst), "pause")
		parallelism := int(*pace.Parallelism)
		if parallelism == 0 {
			parallelism = replicas
		}
		s.submit(func(spec *slipway.ServiceSpec) { spec.Task.ForceUpdate, spec.Update = 1, pace })
		s.run(3*time.Minute, func() {
			// A worker is busy from when it makes a task until the delay after that task runs.
			busy := 0
			for _, task := range s.seen[replicas:] {
				if task.State != slipway.TaskRunning || s.now.Before(task.ChangedAt.Add(pace.Delay.Or(0))) {
					busy++
				}
			}
			s.expect(busy <= parallelism, "%d slots are changing under %+v", busy, pace)
			least := replicas - parallelism
			if pace.Order == slipway.OrderStartFirst {
				least = replicas
			}
			s.expect(int(s.status().Running) >= least, "fewer than %d tasks run under %+v", least, pace)
		})
		s.expectEnd(slipway.PhaseRunning, slipway.UpdateCompleted)
		s.expect(len(s.seen) == 2*replicas, "want each slot replaced once")
		first := s.seen[replicas].CreatedAt
		s.expect(s.count(func(task slipway.Task) bool { return task.CreatedAt.Equal(&first) }) == parallelism, "want %d workers from the start", parallelism)
	})
}

func TestRestartsStayWithinTheirAttemptsWindowAndDelay(t *testing.T) {
	seeded(t, 60, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 2))
		policy := &slipway.RestartPolicy{
			MaxAttempts: 1 + random.Int64N(4), Delay: pick[slipway.Duration](random, "0", "2s", ""), Window: pick[slipway.Duration](random, "", "3s", "30s"),
		}
		spec := running(pick(random, fails, absent, completes), 1)
		spec.Task.Restart = policy
		s := simulate(t, seed, 1, spec)
		s.history = int(seed % 3)
		s.run(2*time.Minute, func() {
			newest := s.seen[len(s.seen)-1]
			s.expect(len(s.seen) == 1 || newest.Desired == slipway.TaskReady || s.now.Sub(newest.CreatedAt.Time) >= policy.Delay.Or(5*time.Second), "a restart was early")
		})
		window := policy.Window.Or(time.Hour)
		within := func(at time.Time) int64 {
			return int64(s.count(func(task slipway.Task) bool {
				return task.Attempts > 0 && !task.CreatedAt.After(at) && at.Sub(task.CreatedAt.Time) < window
			}))
		}
		for _, task := range s.seen {
			s.expect(within(task.CreatedAt.Time) <= policy.MaxAttempts, "too many restarts under %+v", policy)
		}
		if last := s.seen[len(s.seen)-1]; !orchestrate.Wanted(&last) {
			s.expect(within(last.ChangedAt.Time) == policy.MaxAttempts, "the slot gave up early under %+v", policy)
		} else {
			s.expect(policy.Window != "", "the slot never gave up under %+v", policy)
		}
	})
}

func TestAJobRunsEachSlotToCompletionWithinItsConcurrency(t *testing.T) {
	seeded(t, 30, func(t *testing.T, seed uint64) {
		replicas, concurrent := int32(1+seed%6), int32(1+seed%4)
		spec := running(completes, replicas)
		spec.Mode, spec.MaxConcurrent = slipway.ModeReplicatedJob, &concurrent
		s := simulate(t, seed, 2, spec)
		s.history = 0
		for run := range int32(2) {
			s.run(time.Minute, func() { s.expect(len(s.live()) <= int(concurrent), "more than %d tasks run", concurrent) })
			s.expectEnd(slipway.PhaseComplete, "")
			s.expect(len(s.seen) == int((run+1)*replicas) && s.seen[0].Slot == 0 && s.status().Iteration == int64(run), "want each slot once in each run")
			s.submit(func(spec *slipway.ServiceSpec) { spec.Submission++ })
		}
	})
}
