// Package version names this build of Slipway.
package version

// Version is set by the linker in a release build.
var Version = "0.1.0-dev"
