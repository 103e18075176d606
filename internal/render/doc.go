// Package render turns an Application's sources into Kubernetes objects: plain
// YAML and JSON, Jsonnet, Kustomize, Helm and stack files, with SOPS decrypted on the way.
//
// The tools run in a worker process, as a [build]. A build has no files,
// network or keys; it asks the server for each thing that it needs, and a
// [session] answers. The questions and a fingerprint of each answer are the
// cache key: a render stands for as long as the same questions get the same
// answers, whatever else has changed in the repository.
//
// A file that cannot be read fails the whole render, so an error is never
// mistaken for a smaller set of objects. No error quotes a decrypted value.
package render
