package render

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
)

// TillerVersion is the Tiller that Helm 2's clients and charts are told of. It is the last one, which every client accepts.
const TillerVersion = "v2.17.0"

// execution is one run of a chart's templates.
type execution struct {
	chart        *chart.Chart
	values       map[string]any
	release      common.ReleaseOptions
	capabilities *common.Capabilities
	skipSchemas  bool
	// rename turns Helm's path of a file into the user's.
	rename func(string) string
	// origin, if set, says where the value at some keys was given.
	origin    func(keys []string) string
	functions template.FuncMap
	// time, if set, also gives an old chart what only Helm 2 had.
	time time.Time
}

// run returns the output of each template.
func (x execution) run() (map[string]string, error) {
	c := x.chart
	chartFile := x.rename(c.Name() + "/Chart.yaml")
	if c.Metadata.Type == "library" {
		return nil, errorAt(chartFile, 0, "a library chart cannot be deployed")
	}
	if want, have := c.Metadata.KubeVersion, x.capabilities.KubeVersion; want != "" && !chartutil.IsCompatibleRange(want, have.String()) {
		return nil, errorAt(chartFile, 0, "the chart needs Kubernetes %s, and the cluster has %s", want, have.Version)
	}
	if err := chartutil.ProcessDependencies(c, x.values); err != nil {
		return nil, &fileError{file: chartFile, err: err}
	}
	// Helm's own validation would follow a schema's $ref to any file or host.
	top, err := commonutil.ToRenderValuesWithSchemaValidation(c, x.values, x.release, x.capabilities, true)
	if err != nil {
		return nil, &fileError{file: chartFile, err: err}
	}
	if merged, ok := top["Values"].(common.Values); ok && !x.skipSchemas {
		if err := x.checkSchemas(c, merged, nil); err != nil {
			return nil, err
		}
	}
	if about, ok := top["Release"].(map[string]any); ok && !x.time.IsZero() && c.Metadata.APIVersion == chart.APIVersionV1 {
		about["Time"] = helm2Time{x.time.Unix(), int32(x.time.Nanosecond())}
		top["Capabilities"] = helm2Capabilities{x.capabilities, struct{ SemVer, GitCommit, GitTreeState string }{SemVer: TillerVersion}}
	}
	rendered, err := engine.Engine{CustomTemplateFuncs: x.functions}.RenderWithContext(context.Background(), c, top)
	if err != nil {
		paths := regexp.MustCompile(`(^|[\s("])` + regexp.QuoteMeta(c.Name()) + `/(templates|charts)/`)
		folder := strings.ReplaceAll(strings.TrimSuffix(x.rename(c.Name()+"/x"), "x"), "$", "$$")
		return nil, errors.New(paths.ReplaceAllString(templateFault(err), "${1}"+folder+"${2}/"))
	}
	return rendered, nil
}

var endlessInclude = regexp.MustCompile(`^(?:template: )?(\S+?):? .*rendering template has a nested reference name: (.*?): unable to execute template`)

// templateFault returns Helm's error on one line. For a template that includes itself, Helm's has a part for each of the calls.
func templateFault(err error) string {
	message := strings.Join(strings.Fields(err.Error()), " ")
	if m := endlessInclude.FindStringSubmatch(message); m != nil {
		return fmt.Sprintf("%s: the template %q includes itself deeper than Helm's limit of 1000", m[1], m[2])
	}
	return message
}

type helm2Time struct {
	Seconds int64
	Nanos   int32
}

type helm2Capabilities struct {
	*common.Capabilities
	TillerVersion struct{ SemVer, GitCommit, GitTreeState string }
}
