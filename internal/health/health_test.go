package health

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestHealthOfEachKind(t *testing.T) {
	const (
		done  = "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2"
		ready = "phase: Running, conditions: [{type: Ready, status: 'True'}]"
		early = "'2026-01-01T00:00:00Z'"
		late  = "'2026-01-02T00:00:00Z'"
	)
	for _, c := range []struct{ kind, body, want string }{
		{"apps/v1 Deployment", "spec: {replicas: 2}, status: {" + done + "}", "Healthy"},
		{"apps/v1 Deployment", "spec: {replicas: 2}, status: {" + done + ", observedGeneration: 1}", "Progressing: Waiting for its controller"},
		{"apps/v1 Deployment", "spec: {replicas: 2}, status: {" + done + ", replicas: 3}", "Progressing: 1 old replicas"},
		{"apps/v1 Deployment", "spec: {replicas: 2}, status: {" + done + ", availableReplicas: 1}", "Progressing: 1 of 2 updated"},
		{"apps/v1 Deployment", "status: {observedGeneration: 2, conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}", "Progressing: 0 of 1 replicas are updated: quota"},
		{"apps/v1 Deployment", "status: {" + done + ", conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}", "Degraded"},
		{"apps/v1 Deployment", "spec: {paused: true}", "Suspended"},
		{"apps/v1 StatefulSet", "spec: {replicas: 3}, status: {" + done + "}", "Progressing: 2 of 3 pods are ready"},
		{"apps/v1 StatefulSet", "spec: {replicas: 2}, status: {" + done + ", updatedReplicas: 1, updateRevision: b}", "Progressing: 1 of 2 pods are updated"},
		{"apps/v1 StatefulSet", "spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {" + done + ", updatedReplicas: 1, updateRevision: b}", "Healthy"},
		{"apps/v1 DaemonSet", "status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}", "Progressing: 1 of 2"},
		{"apps/v1 DaemonSet", "status: {observedGeneration: 2}", "Healthy"},
		{"apps/v1 ReplicaSet", "status: {" + done + ", conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}", "Degraded: quota"},
		{"batch/v1 Job", "status: {conditions: [{type: Failed, status: 'True', message: gave up}]}", "Degraded: gave up"},
		{"batch/v1 Job", "status: {conditions: [{type: Suspended, status: 'False'}]}", "Progressing"},
		{"batch/v1 CronJob", "status: {lastScheduleTime: " + late + ", lastSuccessfulTime: " + early + "}", "Degraded"},
		{"batch/v1 CronJob", "status: {lastScheduleTime: " + early + "}", "Healthy"},
		{"v1 Pod", "spec: {restartPolicy: Always}, status: {containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]}", "Degraded: ImagePullBackOff"},
		{"v1 Pod", "spec: {restartPolicy: Never}, status: {containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]}", "Progressing"},
		{"v1 Pod", "status: {phase: Failed, containerStatuses: [{name: c, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}", "Degraded: container c ran out of memory"},
		{"v1 Pod", "spec: {restartPolicy: Never}, status: {" + ready + "}", "Progressing"},
		{"v1 Pod", "metadata: {labels: {slipway.dev/task: t}}, spec: {restartPolicy: Never}, status: {" + ready + "}", "Healthy"},
		{"v1 Pod", `spec: {restartPolicy: Always}, status: {containerStatuses: [{image: "web:2", state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "web:2": ` +
			`ErrImagePull: rpc error: code = Unknown desc = failed to pull and unpack image "docker.io/library/web:2": failed to resolve image: pull access denied'}}}]}`,
			"Degraded: cannot pull web:2: pull access denied"},
		{"v1 Service", "spec: {type: LoadBalancer}", "Progressing"},
		{"networking.k8s.io/v1 Ingress", "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}", "Healthy"},
		{"v1 PersistentVolumeClaim", "status: {phase: Lost}", "Degraded"},
		{"autoscaling/v2 HorizontalPodAutoscaler", "status: {conditions: [{type: AbleToScale, status: 'False', reason: FailedGetScale}]}", "Degraded"},
		{"apiregistration.k8s.io/v1 APIService", "status: {conditions: [{type: Available, status: 'False', message: no endpoints}]}", "Progressing: no endpoints"},
		{"example.com/v1 Widget", "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}", "Healthy"},
		{"example.com/v1 Widget", "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", "Progressing"},
		{"example.com/v1 Widget", "status: {conditions: {odd: shape}}", ":"},
		{"v1 ConfigMap", "data: {}", ":"},
	} {
		apiVersion, kind, _ := strings.Cut(c.kind, " ")
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("# YAML\n{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {generation: 2}, "+c.body+"}"), &object.Object); err != nil {
			t.Fatal(err)
		}
		if got := Of(object); !strings.HasPrefix(string(got.Status)+": "+got.Message, c.want) {
			t.Errorf("%s {%s} is %+v, want %s", c.kind, c.body, got, c.want)
		}
	}
}

func TestWhichObstaclesAreFinal(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 1, 0, 0, time.UTC)
	const fresh, old = "startTime: '2026-01-01T00:00:50Z', ", "startTime: '2026-01-01T00:00:00Z', "
	for status, final := range map[string]bool{
		fresh + "containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: 'web:2: not found'}}}]": true,
		fresh + "containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: timeout}}}]":            false,
		fresh + "containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]":                false,
		old + "containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]":                  true,
		old + "containerStatuses: [{restartCount: 2, lastState: {terminated: {exitCode: 1}}}]":                 false,
		old + "initContainerStatuses: [{restartCount: 3, lastState: {terminated: {exitCode: 1}}}]":             true,
	} {
		var p corev1.Pod
		if err := yaml.Unmarshal([]byte("spec: {nodeName: n1, restartPolicy: Always}\nstatus: {"+status+"}"), &p); err != nil {
			t.Fatal(err)
		}
		if got, found := ObstacleOf(&p, now); !found || got.Final != final {
			t.Errorf("%s gives %+v", status, got)
		}
	}
}
