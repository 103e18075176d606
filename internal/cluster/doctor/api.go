package doctor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

const quorumRemedy = "start more than half of the managers, and open 2380/tcp between them; if they are gone for good, restore a backup"

var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+) failed`)

// health is what an API server says of itself.
type health struct {
	answers, stores bool
	findings        []Finding // of the API, and of the quorum if it is lost
	clock           []Finding
}

// CheckAPI is for a worker, whose credentials show nothing of the other machines.
func CheckAPI(ctx context.Context, config *rest.Config) []Finding {
	h := askHealth(ctx, config)
	if !h.answers {
		return h.findings
	}
	return append(h.findings, Clocks.Or(h.clock, "this machine's agrees with its manager's")...)
}

func askHealth(ctx context.Context, config *rest.Config) (h health) {
	asked := time.Now()
	reply, body, err := get(ctx, config, "/readyz?verbose")
	switch {
	case err != nil:
		return health{findings: []Finding{API.Found(Problem, "run 'sudo slipway doctor' on that manager, or put another's address in the kubeconfig",
			"Kubernetes does not answer at %s: %v", config.Host, err)}}
	case reply.StatusCode == http.StatusForbidden:
		return health{findings: []Finding{API.Found(Problem, "if it has just restarted, as in a rotation, run this again; otherwise "+kubeconfigRemedy,
			"Kubernetes at %s refuses these credentials: %s", config.Host, reply.Status)}}
	case reply.StatusCode == http.StatusUnauthorized:
		return health{findings: []Finding{API.Found(Problem, kubeconfigRemedy, "Kubernetes at %s refuses these credentials: %s", config.Host, reply.Status)}}
	}
	// The header is cut to seconds, and was written at some time during the request.
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		h.clock = checkClock("this machine", "the manager at "+config.Host, min(time.Since(date), max(asked.Sub(date)-time.Second, 0)))
	}
	var failed []string
	for _, match := range failedCheck.FindAllStringSubmatch(body, -1) {
		failed = append(failed, match[1])
	}
	h.answers, h.stores = true, !slices.ContainsFunc(failed, func(check string) bool { return strings.HasPrefix(check, "etcd") })
	switch {
	case !h.stores:
		h.findings = []Finding{Quorum.Found(Problem, quorumRemedy, "the manager at %s gets no answer from etcd, so nothing can change", config.Host)}
	case reply.StatusCode != http.StatusOK:
		h.findings = []Finding{API.Found(Problem, "read logs/kube-apiserver.log on that manager", "Kubernetes at %s is not ready: %s %s", config.Host, reply.Status, strings.Join(failed, ", "))}
	default:
		h.findings = API.Or(nil, "Kubernetes is ready at %s", config.Host)
	}
	return h
}

func get(ctx context.Context, config *rest.Config, path string) (head http.Response, body string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return head, "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(config.Host, "/")+path, nil)
	if err != nil {
		return head, "", err
	}
	reply, err := client.Do(request)
	if err != nil {
		return head, "", err
	}
	defer func() { _ = reply.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(reply.Body, 1<<20))
	if err != nil {
		return head, "", fmt.Errorf("read its answer: %w", err)
	}
	return *reply, string(data), nil
}
