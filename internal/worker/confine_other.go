//go:build !linux || !(amd64 || arm64)

package worker

import "os"

func confine(uint64) {}

func executable() (string, error) { return os.Executable() }
