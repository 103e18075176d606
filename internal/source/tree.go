package source

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// entry is a name in a folder. Its mode is Dir, Regular, Symlink or Submodule.
type entry struct {
	name       string
	id         hash
	mode       filemode.FileMode
	executable bool
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

// maxParsed bounds the entries that one store keeps in memory.
const maxParsed = 64 << 10

func (o *objects) list(dir entry, _ string) ([]entry, error) {
	o.mu.RLock()
	entries, ok := o.trees[dir.id]
	o.mu.RUnlock()
	if ok {
		return entries, nil
	}
	entries, err := o.readTree(dir.id)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.parsed += len(entries) + 1; o.parsed > maxParsed {
		o.trees, o.parsed = map[hash][]entry{}, 0
	}
	o.trees[dir.id] = entries
	return entries, nil
}

func (o *objects) read(file entry, _ string) ([]byte, error) {
	return o.load(file.id, plumbing.BlobObject)
}

func (o *objects) sizeOf(file entry, _ string) int64 {
	s, _ := o.find(file.id)
	return s.size
}

func (o *objects) readTree(id hash) ([]entry, error) {
	if id == emptyTree {
		return nil, nil
	}
	data, err := o.load(id, plumbing.TreeObject)
	if err != nil {
		return nil, err
	}
	return parseTree(data)
}

var emptyTree = plumbing.NewHash("4b825dc642cb6eb9a060e54bf8d69288fbee4904")

func parseTree(data []byte) ([]entry, error) {
	var entries []entry
	for rest := string(data); rest != ""; {
		head, tail, _ := strings.Cut(rest, "\x00")
		octal, name, _ := strings.Cut(head, " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || len(tail) < len(hash{}) {
			return nil, errors.New("a Git tree is malformed")
		}
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return nil, fmt.Errorf("a Git tree holds the forbidden name %q", name)
		}
		e := entry{name: name, mode: filemode.FileMode(mode), executable: filemode.FileMode(mode) == filemode.Executable}
		if e.mode != filemode.Dir && e.mode != filemode.Symlink && e.mode != filemode.Submodule {
			e.mode = filemode.Regular
		}
		rest = tail[copy(e.id[:], tail):]
		entries = append(entries, e)
	}
	slices.SortFunc(entries, byName)
	return entries, nil
}

func (o *objects) addTree(entries []entry) (hash, error) {
	slices.SortFunc(entries, byName)
	var data bytes.Buffer
	for _, e := range entries {
		fmt.Fprintf(&data, "%o %s\x00%s", uint32(e.mode), e.name, e.id[:])
	}
	return o.addBytes(plumbing.TreeObject, data.Bytes())
}

// extent is a tree's size when written out, which shared subtrees can make vast.
type extent struct{ entries, depth int32 }

// check makes sure that all of a tree is present and within the limits. For
// each object that is not there yet it calls get, if there is one.
func (o *objects) check(tree hash, level int32, get func(hash) error) (extent, error) {
	need := func(id hash) error {
		if _, ok := o.find(id); ok || id == emptyTree {
			return nil
		}
		if get == nil {
			return errMissing
		}
		return get(id)
	}
	total, known := o.checked[tree]
	if level+total.depth > MaxDepth {
		return total, fmt.Errorf("folders are nested deeper than the limit of %d", MaxDepth)
	}
	if known {
		return total, nil
	}
	if err := need(tree); err != nil {
		return total, err
	}
	entries, err := o.readTree(tree)
	if err != nil {
		return total, err
	}
	// Counted before going down, since each folder above stays in memory.
	o.held += len(entries)
	defer func() { o.held -= len(entries) }()
	if o.held > maxEntries {
		return total, errTooManyEntries
	}
	for _, e := range entries {
		var sub extent
		switch e.mode {
		case filemode.Dir:
			sub, err = o.check(e.id, level+1, get)
			total.depth = max(total.depth, sub.depth+1)
		case filemode.Regular, filemode.Symlink:
			err = need(e.id)
		}
		if err != nil {
			return total, err
		}
		if total.entries += sub.entries + 1; total.entries > maxEntries {
			return total, errTooManyEntries
		}
	}
	o.checked[tree] = total
	return total, nil
}

var errTooManyEntries = fmt.Errorf("there are more files than the limit of %d", maxEntries)
