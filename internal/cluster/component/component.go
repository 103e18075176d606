// Package component installs the programs that an init request names in place of the engine's own.
//
// Nothing is unpacked before its hash has been checked, and nothing is written
// outside the one folder, whatever a path or an archive says.
package component

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxComponents = 64
	maxEntries    = 10_000
	attempts      = 3
)

// maxBytes bounds each download, and all that is installed.
var maxBytes int64 = 2 << 30

var hashForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Component is one file, or one gzipped tar archive.
type Component struct {
	URL         string `json:"url"`
	Hash        string `json:"hash"`
	InstallPath string `json:"installPath"`
	Extract     bool   `json:"extract,omitempty"`
}

// String leaves out the URL, which may hold a credential.
func (c Component) String() string { return fmt.Sprintf("the component %.100q", c.InstallPath) }

// Validate checks what can be checked without a download.
func Validate(components []Component) error {
	if len(components) > maxComponents {
		return fmt.Errorf("there are %d components, and at most %d are taken", len(components), maxComponents)
	}
	for _, c := range components {
		u, err := url.Parse(c.URL)
		switch {
		case !hashForm.MatchString(c.Hash):
			return fmt.Errorf("%s needs a hash: sha256: and 64 lower-case hex digits", c)
		case err != nil || (u.Scheme != "data" && (u.Host == "" || (u.Scheme != "http" && u.Scheme != "https"))):
			return fmt.Errorf("%s needs an http, https or data URL", c)
		case c.InstallPath == "" || slices.Contains(strings.Split(c.InstallPath, "/"), "..") || (!c.Extract && c.place() == "."):
			return fmt.Errorf("%s needs an install path with no .. in it that names a place", c)
		}
	}
	return nil
}

// place is the install path within the folder.
func (c Component) place() string { return path.Join(".", c.InstallPath) }

// Install replaces folder with components. After an error, folder is as it was.
func Install(ctx context.Context, folder string, components []Component, progress func(string)) error {
	if err := Validate(components); err != nil {
		return err
	}
	staging := folder + ".new"
	defer func() { _ = os.RemoveAll(staging) }()
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o755)); err != nil {
		return err
	}
	root, err := os.OpenRoot(staging)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	target := &tree{root: root, bytes: maxBytes, entries: maxEntries}
	for _, c := range components {
		progress("installing " + c.String())
		if err := c.install(ctx, target); err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
	}
	if err := target.checkLinks(); err != nil {
		return err
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	return os.Rename(staging, folder)
}

func (c Component) install(ctx context.Context, target *tree) error {
	file, err := os.CreateTemp(target.root.Name(), ".download-")
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		if err = c.download(ctx, file); err == nil {
			break
		}
		if attempt == attempts || !errors.Is(err, errPassing) || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Duration(attempt) * time.Second)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if c.Extract {
		return target.extract(c.place(), file)
	}
	return target.write(c.place(), 0o755, file)
}

// errPassing marks a failure after which another attempt may succeed.
var errPassing = errors.New("the download failed")

func (c Component) download(ctx context.Context, file *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	body, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if err := file.Truncate(0); err != nil {
		return err
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(file, 0), hash), io.LimitReader(body, maxBytes+1))
	switch got := fmt.Sprintf("sha256:%x", hash.Sum(nil)); {
	case err != nil:
		return fmt.Errorf("%w: %w", errPassing, err)
	case size > maxBytes:
		return fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	case got != c.Hash:
		return fmt.Errorf("its hash is %s, not %s", got, c.Hash)
	}
	return nil
}

func (c Component) open(ctx context.Context) (io.ReadCloser, error) {
	if data, ok := strings.CutPrefix(c.URL, "data:"); ok {
		kind, data, _ := strings.Cut(data, ",")
		text, err := url.PathUnescape(data)
		if strings.HasSuffix(kind, ";base64") {
			return io.NopCloser(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text))), err
		}
		return io.NopCloser(strings.NewReader(text)), err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL, nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	// Or a server that marks an archive as gzip-encoded would have it unpacked before it is hashed.
	request.Header.Set("Accept-Encoding", "identity")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errPassing, errors.Unwrap(err))
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	_ = reply.Body.Close()
	if reply.StatusCode >= 500 || reply.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("%w: %s answered %s", errPassing, request.URL.Host, reply.Status)
	}
	return nil, fmt.Errorf("%s answered %s", request.URL.Host, reply.Status)
}

// Programs maps the name of each executable file in folder to its path. A folder that is missing has none.
func Programs(folder string) (map[string]string, error) {
	programs := map[string]string{}
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			programs[entry.Name()] = path
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return programs, err
}
