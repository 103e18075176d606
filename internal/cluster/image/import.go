//go:build linux

package image

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"

	"slipway.dev/slipway/internal/cluster/engine"
)

// Store is the images of a running containerd.
type Store struct {
	Engine      engine.Engine
	Socket      string
	Snapshotter string
}

// Imported is one image that an archive held.
type Imported struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

var unpacked = regexp.MustCompile(`(?m)^unpacking (\S+) \((\S+)\)\.\.\.`)

// Import loads an OCI or "docker save" archive, plain or in gzip or zstd. Its
// images are pinned, because no registry could bring them back once collected.
func (s Store) Import(ctx context.Context, archive io.Reader) ([]Imported, error) {
	plain, err := decompress(archive)
	if err != nil {
		return nil, fmt.Errorf("decompress the archive: %w", err)
	}
	defer func() { _ = plain.Close() }()
	var stdout, stderr bytes.Buffer
	cmd := s.Engine.Command(ctx, "ctr", "--address", s.Socket, "--namespace", "k8s.io",
		"images", "import", "--local", "--snapshotter", s.Snapshotter, "--label", "io.cri-containerd.pinned=pinned", "-")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = plain, &stdout, &stderr
	cmd.Env = []string{"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1"} // they would bury the error
	if err := cmd.Run(); err != nil {
		if stderr.Len() > 0 {
			err = errors.New(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "ctr: "))
		}
		return nil, fmt.Errorf("containerd did not load the archive: %w", err)
	}
	var images []Imported
	for _, match := range unpacked.FindAllStringSubmatch(stdout.String(), -1) {
		images = append(images, Imported{Name: match[1], Digest: match[2]})
	}
	if len(images) == 0 {
		return nil, errors.New("the archive holds no image with a name; save the image by its name and tag, not by its ID")
	}
	return images, nil
}

func decompress(archive io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(archive)
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case string(magic) == "\x28\xb5\x2f\xfd":
		decoder, err := zstd.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}
