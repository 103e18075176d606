//go:build linux

package network

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The kernel gives each new link an IPv6 address. A browser on the same machine
// takes that for a change of network, and drops its requests. The default for new
// links is the host's own, so IPv6 is turned off on ours one by one, and the
// setting goes with the link.

func disableIPv6(link string) {
	// The file is missing if the kernel has no IPv6, or the link has gone.
	if err := os.WriteFile("/proc/sys/net/ipv6/conf/"+link+"/disable_ipv6", []byte("1"), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("could not turn IPv6 off", "link", link, "error", err)
	}
}

// KeepIPv4Only turns IPv6 off at the host's end of each pod's link, until ctx ends.
// The kernel announces an address only after a second's check for duplicates, which is time enough.
func KeepIPv4Only(ctx context.Context) error {
	bridge, err := netlink.LinkByName(Bridge)
	if err != nil {
		return fmt.Errorf("find the bridge %s: %w", Bridge, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := make(chan netlink.LinkUpdate)
	if err := netlink.LinkSubscribeWithOptions(updates, ctx.Done(), netlink.LinkSubscribeOptions{ListExisting: true}); err != nil {
		return fmt.Errorf("watch the pods' links: %w", err)
	}
	for update := range updates {
		if link := update.Attrs(); update.Header.Type == unix.RTM_NEWLINK && link.MasterIndex == bridge.Attrs().Index {
			disableIPv6(link.Name)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return errors.New("the kernel has stopped reporting the pods' links")
}
