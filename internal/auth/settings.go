package auth

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	sessionLifetimeKey     = "users.session.duration"
	defaultSessionLifetime = 24 * time.Hour
)

func sessionLifetime(setting string) (lifetime time.Duration, understood bool) {
	if lifetime, err := time.ParseDuration(strings.TrimSpace(setting)); err == nil && lifetime > 0 {
		return lifetime, true
	}
	return defaultSessionLifetime, setting == ""
}

// ReportSettings logs the sign-in settings that have no effect, now and at each
// change, until the function that it returns is called.
func (a *Authority) ReportSettings() (cancel func()) {
	report := func(_, settings *corev1.ConfigMap) {
		if settings == nil || settings.Name != SettingsConfigMap {
			return
		}
		for key, reason := range Ineffective(settings.Data) {
			a.log.Warn("a setting has no effect", "configMap", SettingsConfigMap, "key", key, "reason", reason)
		}
	}
	cancel = a.store.ConfigMaps.Subscribe(report)
	if settings, ok := a.store.ConfigMaps.Get(SettingsConfigMap); ok {
		report(nil, settings)
	}
	return cancel
}

// Ineffective gives the reason for each sign-in setting that has no effect.
func Ineffective(settings map[string]string) map[string]string {
	reasons := map[string]string{}
	if _, understood := sessionLifetime(settings[sessionLifetimeKey]); !understood {
		reasons[sessionLifetimeKey] = "it is not a duration such as 12h"
	}
	if strings.TrimSpace(settings["users.anonymous.enabled"]) == "true" {
		reasons["users.anonymous.enabled"] = "every caller must sign in"
	}
	if settings["dex.config"] != "" {
		reasons["dex.config"] = "Dex is not bundled: use oidc.config"
	}
	return reasons
}
