package render

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/render/sops"
)

const withheld = "(the rest is withheld, because it depends on a secret value)"

var templatePlace = regexp.MustCompile(`^(?:\w+ error at \(|template: )?([\w./-]+/templates/[\w./-]+:\d+)`)

// withoutSecrets words the error of a build that used secrets. Searching the
// text for them is not enough, since a template can encode or cut a value before
// it fails with it. So the build is run again with placeholders, and only what
// both runs say is shown: that cannot have come from a secret.
func withoutSecrets(real, masked error, secrets []string) string {
	message := real.Error()
	common := ""
	if masked != nil {
		other := masked.Error()
		if other == message {
			return message
		}
		n := 0
		for n < len(message) && n < len(other) && message[n] == other[n] {
			n++
		}
		// Back to the last whole word, or a secret's first letters could match by chance.
		common = message[:strings.LastIndexAny(message[:n], " \n")+1]
	}
	place := ""
	if at, ok := errors.AsType[*fileError](real); ok {
		place = at.place()
	} else if m := templatePlace.FindStringSubmatch(message); m != nil {
		place = m[1]
	}
	quoted := slices.ContainsFunc(secrets, func(secret string) bool { return len(secret) > 3 && strings.Contains(place, secret) })
	switch {
	case place != "" && !quoted && !strings.Contains(common, place):
		return place + ": failed " + withheld
	case common == "":
		return "rendering failed " + withheld
	}
	return common + withheld
}

// mask replaces the strings and numbers in Helm values.
func mask(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = mask(item)
		}
	case []any:
		for i, item := range v {
			v[i] = mask(item)
		}
	case string:
		if v != "" {
			return sops.Placeholder
		}
	case float64:
		return 1.0
	}
	return value
}
