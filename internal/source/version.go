package source

import (
	"strings"

	"github.com/Masterminds/semver/v3"
)

// isVersion tells an exact version, such as 1.2.3, from a range, such as 1.2 or 1.x.
func isVersion(s string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(s, "v"))
	return err == nil
}

// highest returns the greatest of versions within a range. Pre-releases count only if the range names one.
func highest(within string, versions []string) (best string, ok bool) {
	constraint, err := semver.NewConstraint(within)
	if err != nil {
		return "", false
	}
	var top *semver.Version
	for _, text := range versions {
		v, err := semver.NewVersion(text)
		if err != nil || !constraint.Check(v) {
			continue
		}
		if top == nil || v.GreaterThan(top) || v.Equal(top) && text > best {
			top, best = v, text
		}
	}
	return best, top != nil
}

// isRange is false for anything that reads as one version, since a tag or branch may be named "1.2".
func isRange(s string) bool {
	if _, err := semver.NewVersion(s); err == nil {
		return false
	}
	_, err := semver.NewConstraint(s)
	return err == nil
}

// chartRange reads an empty revision as the newest release.
func chartRange(revision string) string {
	if revision == "" || revision == "HEAD" {
		return "*"
	}
	return revision
}
