package placement

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

var (
	constraintKey   = regexp.MustCompile(`^(?i)[a-z_][-a-z0-9_.]+$`)
	constraintValue = regexp.MustCompile(`^(?i)[-a-z0-9\s:_.*()?+[\]\\^$|/]+$`)
)

// Constraint is one condition on a node.
type Constraint struct {
	key, value string
	negated    bool
}

// ParseConstraint reads KEY == VALUE or KEY != VALUE.
func ParseConstraint(text string) (Constraint, error) {
	key, value, equal := strings.Cut(text, "==")
	if !equal {
		var unequal bool
		if key, value, unequal = strings.Cut(text, "!="); !unequal {
			return Constraint{}, fmt.Errorf("the constraint %q has neither == nor !=", text)
		}
	}
	c := Constraint{key: strings.TrimSpace(key), value: strings.TrimSpace(value), negated: !equal}
	if !constraintKey.MatchString(c.key) {
		return Constraint{}, fmt.Errorf("the constraint %q has an invalid key: use letters, digits, '-', '_' and '.'", text)
	}
	if !constraintValue.MatchString(c.value) {
		return Constraint{}, fmt.Errorf("the constraint %q has an empty or invalid value", text)
	}
	return c, nil
}

// Holds reports whether the node meets the constraint. None meets one with an unknown key.
func (c Constraint) Holds(node *Node) bool {
	var actual string
	wanted := c.value
	switch strings.ToLower(c.key) {
	case "node.id":
		actual = node.ID
	case "node.hostname":
		actual = node.Name
	case "node.role":
		actual = node.Role
	case "node.platform.os":
		actual = node.OS
	case "node.platform.arch":
		actual, wanted = node.Architecture, dockerArchitecture(strings.ToLower(wanted))
	case "node.ip":
		if address, err := netip.ParseAddr(wanted); err == nil {
			return (address == node.Address) != c.negated
		}
		prefix, err := netip.ParsePrefix(wanted)
		return err == nil && prefix.Contains(node.Address) != c.negated
	default:
		label, ok := labelOf(c.key)
		if !ok {
			return false
		}
		actual = node.Labels[label]
	}
	return strings.EqualFold(actual, wanted) != c.negated
}

// labelOf returns the label that node.labels.NAME or engine.labels.NAME names.
func labelOf(descriptor string) (string, bool) {
	for _, prefix := range []string{"node.labels.", "engine.labels."} {
		if len(descriptor) > len(prefix) && strings.EqualFold(descriptor[:len(prefix)], prefix) {
			return descriptor[len(prefix):], true
		}
	}
	return "", false
}
