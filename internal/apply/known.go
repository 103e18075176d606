package apply

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"slipway.dev/slipway/internal/settings"
)

// knownField is a field of a custom resource that holds one of Kubernetes' own
// types. The API server does not know that, so when the resource's controller
// writes "2" for "2000m", only we can tell that nothing has changed.
type knownField settings.KnownField

// normalise spells each quantity and duration in the field in one way.
func (k knownField) normalise(object map[string]any) {
	k.descend(object, strings.Split(k.Field, "."))
}

func (k knownField) descend(value any, steps []string) any {
	if list, ok := value.([]any); ok {
		for i, item := range list {
			list[i] = k.descend(item, steps)
		}
		return list
	}
	if len(steps) > 0 {
		if fields, ok := value.(map[string]any); ok && fields[steps[0]] != nil {
			fields[steps[0]] = k.descend(fields[steps[0]], steps[1:])
		}
		return value
	}
	if strings.HasSuffix(k.Type, "/Duration") {
		if duration, err := time.ParseDuration(fmt.Sprint(value)); err == nil {
			return duration.String()
		}
		return value
	}
	return quantities(value, strings.HasSuffix(k.Type, "/Quantity") || strings.HasSuffix(k.Type, "/ResourceList"))
}

// quantities rewrites the quantities in a value of a core type. With all, each scalar in it is one.
func quantities(value any, all bool) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			value[name] = quantities(field, all || name == "requests" || name == "limits" || name == "overhead" || name == "sizeLimit")
		}
	case []any:
		for i, item := range value {
			value[i] = quantities(item, all)
		}
	default:
		// An exponent could make parsing take very long, and needs no respelling.
		if text := fmt.Sprint(value); all && len(text) < 32 && !strings.ContainsAny(text, "eE") {
			if quantity, err := resource.ParseQuantity(text); err == nil {
				return quantity.String()
			}
		}
	}
	return value
}
