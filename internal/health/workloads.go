package health

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func unobserved() Result { return progressing("Waiting for its controller to see the change") }

func deployment(d *appsv1.Deployment) Result {
	if d.Spec.Paused {
		return suspended("Deployment is paused")
	}
	if d.Generation > d.Status.ObservedGeneration {
		return unobserved()
	}
	refusal := ""
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded" {
			result := degraded("The rollout passed its progress deadline")
			result.AwaitsPods = true
			return result
		}
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			refusal = ": " + c.Message
		}
	}
	wanted, s := ptr.Deref(d.Spec.Replicas, 1), d.Status
	switch {
	case s.UpdatedReplicas < wanted:
		return awaitingPods("%d of %d replicas are updated%s", s.UpdatedReplicas, wanted, refusal)
	case s.Replicas > s.UpdatedReplicas:
		return awaitingPods("%d old replicas are still running", s.Replicas-s.UpdatedReplicas)
	case s.AvailableReplicas < s.UpdatedReplicas:
		return awaitingPods("%d of %d updated replicas are available", s.AvailableReplicas, s.UpdatedReplicas)
	}
	return serving(wanted)
}

func statefulSet(set *appsv1.StatefulSet) Result {
	wanted, s, strategy := ptr.Deref(set.Spec.Replicas, 1), set.Status, set.Spec.UpdateStrategy
	switch {
	case s.ObservedGeneration == 0 || set.Generation > s.ObservedGeneration:
		return unobserved()
	case s.ReadyReplicas < wanted:
		return awaitingPods("%d of %d pods are ready", s.ReadyReplicas, wanted)
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return serving(s.ReadyReplicas)
	case strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil:
		wanted -= *strategy.RollingUpdate.Partition
	case s.UpdateRevision == s.CurrentRevision:
		return serving(s.ReadyReplicas)
	}
	if s.UpdatedReplicas < wanted {
		return awaitingPods("%d of %d pods are updated", s.UpdatedReplicas, wanted)
	}
	return serving(s.ReadyReplicas)
}

func daemonSet(set *appsv1.DaemonSet) Result {
	s := set.Status
	switch {
	case set.Generation > s.ObservedGeneration:
		return unobserved()
	case set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		return serving(s.NumberAvailable)
	case s.UpdatedNumberScheduled < s.DesiredNumberScheduled:
		return awaitingPods("%d of %d pods are updated", s.UpdatedNumberScheduled, s.DesiredNumberScheduled)
	case s.NumberAvailable < s.DesiredNumberScheduled:
		return awaitingPods("%d of %d updated pods are available", s.NumberAvailable, s.DesiredNumberScheduled)
	}
	return serving(s.NumberAvailable)
}

func replicaSet(set *appsv1.ReplicaSet) Result {
	if set.Generation > set.Status.ObservedGeneration {
		return unobserved()
	}
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			return degraded(c.Message)
		}
	}
	if wanted := ptr.Deref(set.Spec.Replicas, 1); set.Status.AvailableReplicas < wanted {
		return awaitingPods("%d of %d replicas are available", set.Status.AvailableReplicas, wanted)
	}
	return serving(set.Status.AvailableReplicas)
}

func job(j *batchv1.Job) Result {
	result := awaitingPods("The job has not finished")
	for _, c := range j.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		switch c.Type {
		case batchv1.JobFailed:
			return degraded(c.Message)
		case batchv1.JobComplete:
			return Result{Status: healthy().Status, Message: c.Message}
		case batchv1.JobSuspended:
			result = suspended(c.Message)
		}
	}
	return result
}

func cronJob(j *batchv1.CronJob) Result {
	s := j.Status
	switch {
	case ptr.Deref(j.Spec.Suspend, false):
		return Result{Status: healthy().Status, Message: "CronJob is suspended"}
	case s.LastScheduleTime != nil && len(s.Active) == 0 && s.LastSuccessfulTime.Before(s.LastScheduleTime):
		return degraded("Its last run did not succeed")
	}
	return healthy()
}
