package build

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// WithUserLogins adds to a Docker config.json the user's own, which base images may need.
func WithUserLogins(logins []byte) []byte {
	var merged struct {
		Auths   map[string]json.RawMessage `json:"auths"`
		Helpers map[string]string          `json:"credHelpers,omitempty"`
		Store   string                     `json:"credsStore,omitempty"`
	}
	home, _ := os.UserHomeDir()
	data, err := datadir.ReadText(filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker")), "config.json"))
	if err != nil || json.Unmarshal(data, &merged) != nil {
		return logins
	}
	// A store would be asked for every registry, so it is kept only for those that it has logins for.
	if merged.Helpers == nil {
		merged.Helpers = map[string]string{}
	}
	for host := range merged.Auths {
		if merged.Store != "" {
			merged.Helpers[host] = cmp.Or(merged.Helpers[host], merged.Store)
		}
	}
	merged.Store = ""
	if json.Unmarshal(logins, &merged) != nil {
		return logins
	}
	data, _ = json.Marshal(merged) // It has just been decoded.
	return data
}
