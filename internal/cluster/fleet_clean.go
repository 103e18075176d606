//go:build linux

package cluster

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/fleet/local"
)

// runcRecords matches runc's record of each container on the host. buildkitd has no setting that moves them.
const runcRecords = "/run/runc/*/state.json"

// unmountBuilds removes what a buildkitd that was killed had mounted.
func unmountBuilds(dir datadir.Dir) error {
	mounts, err := host.Mounts(local.Fleet{Dir: dir}.Path("buildkit", "runc-overlayfs"))
	native, nativeErr := host.Mounts(local.Fleet{Dir: dir}.Path("buildkit", "runc-native"))
	for _, mount := range slices.Backward(append(mounts, native...)) {
		err = errors.Join(err, host.Unmount(mount.Path))
	}
	return errors.Join(err, nativeErr)
}

// forgetBuilds removes runc's records of the steps that a buildkitd was running when it was killed.
// A record that cannot be read is somebody else's.
func forgetBuilds(dir datadir.Dir) (err error) {
	own, missing := filepath.EvalSymlinks(local.Fleet{Dir: dir}.Path("buildkit"))
	if missing != nil {
		return nil // Without the folder, nothing was built.
	}
	records, _ := filepath.Glob(runcRecords)
	for _, path := range records {
		var record struct{ Config struct{ Rootfs string } }
		if text, _ := os.ReadFile(path); json.Unmarshal(text, &record) == nil && strings.HasPrefix(record.Config.Rootfs, own+"/") {
			err = errors.Join(err, os.RemoveAll(filepath.Dir(path)))
		}
	}
	return err
}
