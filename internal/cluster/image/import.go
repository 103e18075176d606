//go:build linux

package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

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

// Import loads an OCI or "docker save" archive, which may be compressed. Its
// images are pinned, because no registry could bring them back once collected.
func (s Store) Import(ctx context.Context, archive io.Reader) ([]Imported, error) {
	var stdout, stderr bytes.Buffer
	cmd := s.Engine.Command(ctx, "ctr", "--address", s.Socket, "--namespace", "k8s.io",
		"images", "import", "--local", "--snapshotter", s.Snapshotter, "--label", "io.cri-containerd.pinned=pinned", "-")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = archive, &stdout, &stderr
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
