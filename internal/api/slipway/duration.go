package slipway

import "time"

// Duration is a length of time such as "1m30s". It stays text, so that one
// object with a bad value cannot make a whole listing unreadable.
//
// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$`
type Duration string

// DurationOf writes a length of time.
func DurationOf(d time.Duration) Duration { return Duration(d.String()) }

// Or returns the length, or fallback if none is set or it cannot be read.
func (d Duration) Or(fallback time.Duration) time.Duration {
	parsed, err := time.ParseDuration(string(d))
	if err != nil {
		return fallback
	}
	return parsed
}
