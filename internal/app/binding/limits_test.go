package binding

import (
	"slices"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/bound/boundtest"
	"slipway.dev/slipway/internal/source/sourcetest"
)

func TestValuesFromASecretCannotExpandWithoutEnd(t *testing.T) {
	boundtest.Capped(t, 64, func() {
		_, err := secretLeaves([]byte(boundtest.AliasBomb()))
		sourcetest.WantError(t, err, "limit of 64 MiB")
		_, err = secretLeaves([]byte("a: [" + strings.Repeat("a,", 300_000) + "]"))
		sourcetest.WantError(t, err, "limit of 250000")
	})
}

func TestAnApplicationHasALimitOfSources(t *testing.T) {
	b := Binding{App: &v1alpha1.Application{}}
	sourcetest.WantError(t, b.CheckSources(make([]v1alpha1.ApplicationSource, 101)), "101 sources, past the limit of 100")
	sourcetest.WantError(t, b.CheckSources(make([]v1alpha1.ApplicationSource, 100)), "no repoURL")
}

func TestManifestsSentWithASyncShareALimit(t *testing.T) {
	boundtest.Capped(t, 256, func() {
		manifest := "{apiVersion: v1, kind: A, metadata: {name: a}, a: &a " + strings.Repeat("x", 20_000) + ", b: [" + strings.Repeat("*a,", 200) + "]}"
		_, err := Literal(slices.Repeat([]string{manifest}, 200))
		sourcetest.WantError(t, err, "limit of 64 MiB")
	})
}
