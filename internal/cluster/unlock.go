//go:build linux

package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/datadir"
)

const unlocked = "unlocked"

// unlockSocket returns a path that is good until done is called.
func unlockSocket(dir datadir.Dir) (path string, done func(), err error) {
	folder, err := os.Open(dir.Path("run"))
	if err != nil {
		return "", nil, err
	}
	return datadir.SocketIn(folder, "unlock.sock"), func() { _ = folder.Close() }, nil
}

// awaitUnlock returns once the vault can be read. Until then the machine has no identity, and so no port.
func (m *machine) awaitUnlock(ctx context.Context) error {
	encrypted, sealed := m.vault.Encrypted()
	if !encrypted {
		return nil
	}
	message := "the keys are locked; run 'slipway cluster unlock' on this machine"
	if sealed != nil {
		err := m.unseal(*sealed)
		if err == nil {
			slog.Info("the TPM has unlocked the keys")
			return nil
		}
		message += " (" + err.Error() + ")"
	}
	path, done, err := unlockSocket(m.Dir)
	if err != nil {
		return err
	}
	defer done()
	listener, err := listenPrivately(ctx, path, m.Settings.Caller)
	if err != nil {
		return fmt.Errorf("make the socket for unlocking: %w", err)
	}
	defer func() { _ = listener.Close() }()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	m.board.wait(Locked, message)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		if m.tryKey(conn) {
			return nil
		}
	}
}

func (m *machine) tryKey(conn net.Conn) bool {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	key, err := bufio.NewReader(io.LimitReader(conn, 256)).ReadString('\n')
	if err == nil {
		err = m.vault.Unlock(strings.TrimSpace(key))
	}
	if err != nil {
		slog.Warn("did not unlock", "error", err)
		fmt.Fprint(conn, err)
		return false
	}
	m.board.wait(Starting, "")
	fmt.Fprint(conn, unlocked)
	return true
}

func (m *machine) sealingTPM() (attest.TPM, error) {
	if m.Settings.Agent != nil {
		if tpm, ok := m.Settings.Agent.tpm(); ok {
			return tpm, nil
		}
	}
	return "", errors.New("no TPM is in use here")
}

func (m *machine) unseal(sealed attest.Sealed) error {
	tpm, err := m.sealingTPM()
	if err != nil {
		return err
	}
	key, err := tpm.Unseal(sealed)
	if err != nil {
		return err
	}
	return m.vault.Unlock(string(key))
}

// Unlock gives the key to the supervisor of dir, which waits for it.
func Unlock(ctx context.Context, dir datadir.Dir, key string) error {
	switch status, err := ReadStatus(dir); {
	case err != nil:
		return err
	case !status.Running():
		return fmt.Errorf("nothing runs in %s; start it with 'slipway node run' or 'slipway up', which then waits for the key", dir)
	case status.State != Locked:
		return fmt.Errorf("this machine is %s, not locked", status.State)
	}
	path, done, err := unlockSocket(dir)
	if err != nil {
		return err
	}
	defer done()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if errors.Is(err, fs.ErrPermission) {
		return notYours(dir)
	} else if err != nil {
		return fmt.Errorf("call the supervisor: %w", err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	fmt.Fprintln(conn, key)
	answer, err := io.ReadAll(conn)
	if err == nil && string(answer) != unlocked {
		err = errors.New(string(answer))
	}
	return err
}
