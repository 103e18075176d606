package app_test

import (
	"fmt"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

func TestAnApplicationThatItsStatusCannotListIsRefused(t *testing.T) {
	w := newWorld(t)
	// Long names reach the limit with few objects.
	some := func(count int) files {
		var text strings.Builder
		for i := range count {
			text.WriteString(configMap(fmt.Sprintf("c%0249d", i), "1"))
		}
		return files{"a/x.yaml": text.String()}
	}
	w.commit(some(1800))
	a := w.create("a", manual)
	a.await(condition(v1alpha1.ConditionComparison, "1800 objects, past the limit of about 1"))
	w.want("a sync past the limit", a.sync(``).Phase, v1alpha1.OperationError)
	w.want("its writes", w.takeWrites(), []string(nil))

	a.await(at(w.commit(some(1500))), noConditions)
	state := a.sync(``)
	w.want("a sync just within the limit", state.Phase, v1alpha1.OperationSucceeded)
	w.want("its results", len(state.SyncResult.Resources), 1500)
}

func TestAStatusThatCannotBeStoredSaysSo(t *testing.T) {
	w := newWorld(t)
	first := w.commit(files{"a/x.yaml": configMap("one", "1")})
	// The status repeats the source.
	a := w.create("a", manual, "spec: {source: {directory: {exclude: '', jsonnet: {extVars: [{name: a, value: "+strings.Repeat("x", 900<<10)+"}]}}}}")
	a.await(condition(v1alpha1.ConditionComparison, "larger than Kubernetes stores"))
	a.patch(`spec: {source: {directory: null}}`)
	a.await(at(first), noConditions)
}

func TestAnObjectTooLargeForEtcdFailsItsSync(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/x.yaml": deployment("web", 0, "image: web, args: ["+strings.Repeat("x", 1700<<10)+"]")})
	a := w.create("a", manual)
	state := a.sync(``)
	w.want("the sync", state.Phase, v1alpha1.OperationFailed)
	w.want("that it names the cause", strings.Contains(state.Message, "too large"), true)
}
