// Package source turns Git repositories, chart repositories, OCI registries and
// uploaded folders into immutable snapshots, and notices when they move.
//
// A [Store] talks to each repository in rounds, one at a time, however many
// Applications follow it. A round resolves every wanted [Ref] with one listing,
// fetches what is new, and only then publishes it, so a follower never waits for
// the network. The store's lock is never held during I/O.
//
// Fetched content is untrusted. It is never unpacked under names of its own
// choosing: it is appended, by hash, to a file that has already been unlinked.
// So the cache folder can be emptied at any time, nobody else can write to it,
// and a path or link cannot lead out of a [Snapshot].
package source
