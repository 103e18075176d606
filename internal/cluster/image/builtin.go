//go:build linux

// Package image makes the images that a cluster starts with, and loads image archives into a node.
package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The images that every node has without a registry.
const (
	Pause = "slipway.local/pause:1"
	Web   = "slipway.local/web:1"
)

// Program is an image whose whole content is one static program, run as a user other than root.
type Program struct {
	Name       string // of the image
	File       string // on the host
	Entrypoint string // a file in the image's root
	Port       int    // exposed, if not 0
}

// WriteArchive writes an OCI archive of programs. The same programs give the same digests.
func WriteArchive(w io.Writer, programs ...Program) error {
	dir, err := os.MkdirTemp("", "slipway-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	for _, program := range programs {
		img, err := program.Image()
		if err == nil {
			err = store.AppendImage(img, layout.WithAnnotations(map[string]string{"io.containerd.image.name": program.Name}))
		}
		if err != nil {
			return fmt.Errorf("make the image %s: %w", program.Name, err)
		}
	}
	archive := tar.NewWriter(w)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close())
}

// Image builds the image in memory.
func (p Program) Image() (v1.Image, error) {
	layer, err := p.layer()
	if err != nil {
		return nil, err
	}
	config := v1.Config{Entrypoint: []string{"/" + p.Entrypoint}, Env: []string{"PATH=/"}, User: "65532:65532"}
	if p.Port != 0 {
		config.ExposedPorts = map[string]struct{}{fmt.Sprint(p.Port, "/tcp"): {}}
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	// Compressing it would only slow every start.
	return mutate.AppendLayers(base, static.NewLayer(layer, types.OCIUncompressedLayer))
}

func (p Program) layer() ([]byte, error) {
	program, err := os.ReadFile(p.File)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := archive.WriteHeader(&tar.Header{Name: p.Entrypoint, Mode: 0o755, Size: int64(len(program))}); err != nil {
		return nil, err
	}
	_, err = archive.Write(program)
	err = errors.Join(err, archive.Close())
	return layer.Bytes(), err
}
