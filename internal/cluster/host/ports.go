//go:build linux

package host

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrNoSuchAddress is returned by Listen.
var ErrNoSuchAddress = errors.New("not an address of this machine")

// FirstUnprivilegedPort is the lowest port that any user may listen on.
func FirstUnprivilegedPort() uint16 {
	port := uint16(1024)
	value, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	_, _ = fmt.Sscan(string(value), &port)
	return port
}

// Listen binds a "tcp" or "udp" address. Its error says who holds the port, where that can be found.
func Listen(protocol string, address netip.AddrPort) (socket io.Closer, err error) {
	network := protocol
	if address.Addr().Is4() {
		network += "4"
	}
	if protocol == "udp" {
		socket, err = net.ListenPacket(network, address.String())
	} else {
		socket, err = net.Listen(network, address.String())
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s port %d is in use by %s", strings.ToUpper(protocol), address.Port(), portHolder(protocol, address.Port()))
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("%s is %w", address.Addr(), ErrNoSuchAddress)
	}
	return socket, err
}

// CheckPort wants to be able to listen on address.
func CheckPort(protocol string, address netip.AddrPort) error {
	socket, err := Listen(protocol, address)
	if err != nil {
		return err
	}
	return socket.Close()
}

func portHolder(protocol string, port uint16) string {
	const listening = "0A"
	sockets := map[string]bool{}
	for _, table := range []string{protocol, protocol + "6"} {
		data, _ := os.ReadFile("/proc/self/net/" + table)
		for line := range strings.Lines(string(data)) {
			f := strings.Fields(line)
			if len(f) > 9 && strings.HasSuffix(f[1], fmt.Sprintf(":%04X", port)) && (protocol == "udp" || f[3] == listening) {
				sockets["socket:["+f[9]+"]"] = true
			}
		}
	}
	files, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, file := range files {
		if target, _ := os.Readlink(file); sockets[target] {
			process := filepath.Dir(filepath.Dir(file))
			name, _ := os.ReadFile(filepath.Join(process, "comm"))
			return fmt.Sprintf("%s (pid %s)", strings.TrimSpace(string(name)), filepath.Base(process))
		}
	}
	return "another program"
}
