package argo

import (
	"encoding/json"
	"strings"
	"time"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/fielddiff"
)

// describeChanges words, for the audit record, each field in which two states differ.
func describeChanges[T any](before, after *T, describe func(fielddiff.Change) string) string {
	// Both were decoded from JSON, so they encode and compare.
	from, _ := json.Marshal(before)
	to, _ := json.Marshal(after)
	changes, _ := fielddiff.Compare(string(from), string(to))
	words := make([]string, len(changes))
	for i, change := range changes {
		words[i] = describe(change)
	}
	return strings.Join(words, "; ")
}

// appChange says what an update did, or "" for nothing. It leaves out values, since Helm's may be secret.
func appChange(before, after *v1alpha1.Application) string {
	fields := describeChanges(before, after, func(change fielddiff.Change) string { return change.Path })
	approval := after.Annotations[v1alpha1.AnnotationDeletionApproved]
	switch {
	case fields == "":
		return ""
	case after.Spec.ProjectName() != before.Spec.ProjectName():
		return "moved the application to project " + after.Spec.ProjectName() + ": " + fields
	case approval != "" && approval != before.Annotations[v1alpha1.AnnotationDeletionApproved]:
		return "approved deletions: " + fields
	}
	return "updated the application: " + fields
}

// tokenIssue says which token was issued, and for how long.
func tokenIssue(id string, seconds int64) string {
	lifetime := "with no expiry"
	if seconds != 0 {
		lifetime = "for " + (time.Duration(seconds) * time.Second).String()
	}
	return "issued the token " + id + " " + lifetime
}
