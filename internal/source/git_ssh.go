package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// sshHost keeps its connection between polls, since a handshake costs far more than a listing.
type sshHost struct {
	url      *url.URL
	access   access
	cacheDir string
	client   *ssh.Client
}

func (h *sshHost) connect(ctx context.Context) (conversation, error) {
	if h.client != nil {
		if c, err := h.session(ctx); err == nil {
			return c, nil
		}
		_ = h.client.Close()
		h.client = nil
	}
	if err := h.dial(ctx); err != nil {
		return nil, err
	}
	return h.session(ctx)
}

func (h *sshHost) dial(ctx context.Context) error {
	config, err := h.config()
	if err != nil {
		return err
	}
	address := hostPort(h.url)
	conn, err := h.access.dialStream(ctx, address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	established, channels, requests, err := ssh.NewClientConn(conn, address, config)
	switch {
	case err == nil:
		h.client = ssh.NewClient(established, channels, requests)
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("the host did not answer within %s", answerTimeout)
	case strings.Contains(err.Error(), "unable to authenticate"):
		return fmt.Errorf("authentication failed: the host refused the key in the Secret %s for the user %s", h.access.secret, config.User)
	}
	return err
}

func (h *sshHost) config() (*ssh.ClientConfig, error) {
	key := strings.ReplaceAll(h.access.get("sshPrivateKey"), "\r\n", "\n")
	if key == "" {
		return nil, errors.New("authentication required: add a repository Secret with sshPrivateKey")
	}
	signer, err := ssh.ParsePrivateKey([]byte(key + "\n"))
	if err != nil {
		return nil, fmt.Errorf("sshPrivateKey in the Secret %s: %w", h.access.secret, err)
	}
	config := &ssh.ClientConfig{User: cmp.Or(h.url.User.Username(), "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	if h.access.flag("insecure") || h.access.flag("insecureIgnoreHostKey") {
		config.HostKeyCallback = ssh.InsecureIgnoreHostKey()
		return config, nil
	}
	known, err := h.knownHosts()
	if err != nil {
		return nil, err
	}
	config.HostKeyAlgorithms = known.HostKeyAlgorithms(hostPort(h.url))
	config.HostKeyCallback = func(host string, remote net.Addr, key ssh.PublicKey) error {
		switch err := known.HostKeyCallback()(host, remote, key); {
		case knownhosts.IsHostUnknown(err):
			return fmt.Errorf("the host key %s is not known: if it is right, add the output of `ssh-keyscan -p %s %s` to %s in the ConfigMap %s",
				ssh.FingerprintSHA256(key), cmp.Or(h.url.Port(), "22"), h.url.Hostname(), knownHostsKey, KnownHostConfigMap)
		case err != nil:
			return fmt.Errorf("the host key %s is not the one in the ConfigMap %s", ssh.FingerprintSHA256(key), KnownHostConfigMap)
		}
		return nil
	}
	return config, nil
}

// knownHosts goes through a file because the library reads nothing else.
func (h *sshHost) knownHosts() (*knownhosts.HostKeyDB, error) {
	file, err := scratchFile(h.cacheDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(strings.TrimPrefix(h.access.knownHosts, "\ufeff"))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	known, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, fmt.Errorf("the ConfigMap %s: %s", KnownHostConfigMap, strings.ReplaceAll(err.Error(), file.Name(), knownHostsKey))
	}
	return known, nil
}

func (h *sshHost) session(ctx context.Context) (conversation, error) {
	client := h.client
	drop := func() { _ = client.Close() }
	defer context.AfterFunc(ctx, drop)()
	defer time.AfterFunc(answerTimeout, drop).Stop()
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	in, err1 := session.StdoutPipe()
	out, err2 := session.StdinPipe()
	stderr, err3 := session.StderrPipe()
	_ = session.Setenv("GIT_PROTOCOL", "version=2") // A host that refuses speaks version 0.
	path := h.url.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	} else if strings.HasPrefix(path, "-") {
		path = "./" + path // Or it would be read as an option.
	}
	if err := errors.Join(err1, err2, err3, session.Start("git-upload-pack '"+strings.ReplaceAll(path, "'", `'\''`)+"'")); err != nil {
		_ = session.Close()
		return nil, err
	}
	said := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, 1<<10))
		said <- text
		_, _ = io.Copy(io.Discard, stderr)
	}()
	s := newStream(ctx, in, out, sync.OnceFunc(func() {
		_ = session.Close()
		// Closing a session waits for the host to agree, so a host that hangs loses the connection.
		clock := time.AfterFunc(connectTimeout, drop)
		go func() {
			_ = session.Wait()
			clock.Stop()
		}()
	}))
	s.complaint = func() error {
		if text := <-said; len(text) > 0 {
			return hostSays(text)
		}
		return nil
	}
	return s, nil
}
