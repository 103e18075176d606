package auth

import "sync"

// derived is a value computed from something in the store, kept until that changes.
type derived[T any] struct {
	mu      sync.Mutex
	known   bool
	version string
	value   T
}

// get returns the value for a version of its input. compute is given the value before.
func (d *derived[T]) get(version string, compute func(last T) T) T {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.known || d.version != version {
		d.known, d.version, d.value = true, version, compute(d.value)
	}
	return d.value
}
