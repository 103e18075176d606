package wireguard

import (
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"golang.zx2c4.com/wireguard/conn"
	wg "golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"slipway.dev/slipway/internal/cluster/network"
)

// userspaceDevice is wireguard-go inside this process. It has no control socket, which would give its key away.
type userspaceDevice struct{ *wg.Device }

func openUserspace(name string, port uint16, mtu int, private wgtypes.Key) (device, error) {
	link, err := tun.CreateTUN(name, mtu)
	if err != nil {
		return nil, fmt.Errorf("the kernel has neither WireGuard nor TUN (%w); load the module wireguard or tun", err)
	}
	// It would report each packet that cannot be sent.
	seldom := &rate.Sometimes{Interval: time.Minute}
	d := userspaceDevice{wg.NewDevice(link, conn.NewDefaultBind(), &wg.Logger{Verbosef: wg.DiscardLogf, Errorf: func(format string, args ...any) {
		seldom.Do(func() { slog.Warn("WireGuard", "link", name, "error", fmt.Sprintf(format, args...)) })
	}})}
	if err = d.IpcSet(fmt.Sprintf("private_key=%x\nlisten_port=%d\n", private[:], port)); err == nil {
		err = errors.Join(network.Raise(name), d.Up())
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (userspaceDevice) implementation() Implementation { return Userspace }

func (d userspaceDevice) add(peer wgtypes.Key, at route) error {
	return d.IpcSet(fmt.Sprintf("public_key=%x\nendpoint=%s\nallowed_ip=%s\npersistent_keepalive_interval=%.0f\n", peer[:], at.endpoint, at.subnet, keepalive.Seconds()))
}

func (d userspaceDevice) remove(peer wgtypes.Key) error {
	return d.IpcSet(fmt.Sprintf("public_key=%x\nremove=true\n", peer[:]))
}

func (d userspaceDevice) handshakes() (map[wgtypes.Key]time.Time, error) {
	state, err := d.IpcGet()
	if err != nil {
		return nil, err
	}
	times := map[wgtypes.Key]time.Time{}
	var peer wgtypes.Key
	for line := range strings.FieldsSeq(state) {
		switch field, value, _ := strings.Cut(line, "="); field {
		case "public_key":
			if _, err := hex.Decode(peer[:], []byte(value)); err != nil {
				return nil, err
			}
		case "last_handshake_time_sec":
			if seconds, _ := strconv.ParseInt(value, 10, 64); seconds > 0 {
				times[peer] = time.Unix(seconds, 0)
			}
		}
	}
	return times, nil
}

func (d userspaceDevice) close() error {
	d.Close()
	return nil
}
