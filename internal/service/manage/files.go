package manage

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
)

// File is a secret or a config. Its ID changes with its content, which in Swarm never does.
type File struct {
	*metav1.ObjectMeta
	Origin
	Spec slipway.FileSpec
	// Content is nil for a secret.
	Content []byte
}

// SwarmName is the name that Swarm's clients see.
func (f File) SwarmName() string { return f.Spec.Name }

// Version rises with each change.
func (f File) Version() uint64 { return versionOf(f) }

func versionOf(object metav1.Object) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64) // Kubernetes promises a number.
	return version
}

// Files is a Session's secrets, or its configs.
type Files struct {
	session *Session
	kind    kind
}

// Secrets returns the Session's secrets.
func (s *Session) Secrets() Files { return Files{s, secretKind} }

// Configs returns the Session's configs.
func (s *Session) Configs() Files { return Files{s, configKind} }

// stored is a Secret or a ConfigMap.
type stored struct {
	metav1.ObjectMeta
	content []byte
}

func (f Files) fileOf(object *stored, o Origin) File {
	// The UID keeps the ID from saying anything of the content to one who cannot read the object.
	o.ID = slipway.ID(string(object.UID) + string(object.content))
	file := File{ObjectMeta: &object.ObjectMeta, Origin: o, Spec: slipway.FileSpecOf(object)}
	if f.kind == configKind {
		file.Content = object.content
	}
	return file
}

// List lists them by name.
func (f Files) List(ctx context.Context) ([]File, error) {
	return gather(f.session, f.kind, func(namespace string) ([]stored, error) { return f.read(ctx, namespace) }, f.fileOf)
}

func (f Files) read(ctx context.Context, namespace string) (all []stored, err error) {
	options := metav1.ListOptions{LabelSelector: slipway.LabelFile + "=" + slipway.FileFormat}
	if f.kind == secretKind {
		list, err := f.session.core.Secrets(namespace).List(ctx, options)
		for i := 0; err == nil && i < len(list.Items); i++ {
			all = append(all, stored{list.Items[i].ObjectMeta, list.Items[i].Data[slipway.FileKey]})
		}
		return all, err
	}
	list, err := f.session.core.ConfigMaps(namespace).List(ctx, options)
	for i := 0; err == nil && i < len(list.Items); i++ {
		item := &list.Items[i]
		all = append(all, stored{item.ObjectMeta, append([]byte(item.Data[slipway.FileKey]), item.BinaryData[slipway.FileKey]...)})
	}
	return all, err
}

// write creates the object if it has no UID, and else updates it.
func (f Files) write(ctx context.Context, object *stored, spec slipway.FileSpec) (err error) {
	if size := len(object.content); size == 0 || size > slipway.MaxFileSize {
		return fault.Invalid.Errorf("%s %s has %d bytes, and must have from 1 to %d", f.kind.word, spec.Name, size, slipway.MaxFileSize)
	}
	spec.Mark(&object.ObjectMeta)
	data := map[string][]byte{slipway.FileKey: object.content}
	var written metav1.Object
	switch secrets, configs := f.session.core.Secrets(object.Namespace), f.session.core.ConfigMaps(object.Namespace); {
	case f.kind == secretKind && object.UID == "":
		written, err = secrets.Create(ctx, &corev1.Secret{ObjectMeta: object.ObjectMeta, Data: data}, metav1.CreateOptions{})
	case f.kind == secretKind:
		written, err = secrets.Update(ctx, &corev1.Secret{ObjectMeta: object.ObjectMeta, Data: data}, metav1.UpdateOptions{})
	case object.UID == "":
		written, err = configs.Create(ctx, &corev1.ConfigMap{ObjectMeta: object.ObjectMeta, BinaryData: data}, metav1.CreateOptions{})
	default:
		written, err = configs.Update(ctx, &corev1.ConfigMap{ObjectMeta: object.ObjectMeta, BinaryData: data}, metav1.UpdateOptions{})
	}
	if apierrors.IsConflict(err) {
		return ErrStale
	} else if err == nil {
		object.UID, object.ResourceVersion = written.GetUID(), written.GetResourceVersion()
	}
	return err
}

// Get finds one.
func (f Files) Get(ctx context.Context, ref string) (File, error) {
	all, err := f.List(ctx)
	return findItem(f.kind, ref, all, err)
}

// Create creates one.
func (f Files) Create(ctx context.Context, spec slipway.FileSpec, content []byte) (File, error) {
	existing, err := f.List(ctx)
	if err != nil {
		return File{}, err
	}
	meta, _, err := admit(f.session, f.kind, spec.Name, existing)
	if err != nil {
		return File{}, err
	}
	object := &stored{meta, content}
	err = f.session.inNamespace(ctx, func() error { return f.write(ctx, object, spec) })
	return f.fileOf(object, Origin{Project: f.session.Project}), err
}

// Update changes one that is still at version, and its content unless that is
// nil. A service gets new content with the next spec that names the new ID.
func (f Files) Update(ctx context.Context, ref string, version uint64, spec slipway.FileSpec, content []byte) (File, error) {
	file, err := f.writable(ctx, ref)
	switch {
	case err != nil:
		return file, err
	case version != file.Version():
		return file, ErrStale
	case spec.Name != file.Spec.Name:
		return file, fault.Invalid.Errorf("%s %s cannot be renamed", f.kind.word, file.Spec.Name)
	}
	object := &stored{*file.ObjectMeta, content}
	if content == nil {
		all, err := f.read(ctx, file.Namespace)
		if err != nil {
			return file, err
		}
		if i := slices.IndexFunc(all, func(o stored) bool { return o.UID == file.UID }); i >= 0 {
			object.content = all[i].content
		}
	}
	err = f.write(ctx, object, spec)
	return f.fileOf(object, file.Origin), err
}

func (f Files) writable(ctx context.Context, ref string) (File, error) {
	file, err := f.Get(ctx, ref)
	if err == nil {
		_, err = f.session.permit(f.kind, file.Origin, file.Namespace, file.SwarmName())
	}
	return file, err
}

// Remove removes one that no service uses.
func (f Files) Remove(ctx context.Context, ref string) (File, error) {
	file, err := f.writable(ctx, ref)
	if err != nil {
		return file, err
	}
	remove, of := f.session.core.ConfigMaps(file.Namespace).Delete, func(c *slipway.Container) []slipway.File { return c.Configs }
	if f.kind == secretKind {
		remove, of = f.session.core.Secrets(file.Namespace).Delete, func(c *slipway.Container) []slipway.File { return c.Secrets }
	}
	if err := f.session.refuseIfUsed(ctx, f.kind, file, func(task *slipway.TaskSpec) bool {
		return slices.ContainsFunc(of(&task.Container), func(used slipway.File) bool { return used.Object == file.Name })
	}); err != nil {
		return file, err
	}
	return file, remove(ctx, file.Name, exactly(file))
}

// link points a spec's files at their objects. One whose ID the service has already keeps the content that it had.
func (f Files) link(ctx context.Context, namespace string, files, known []slipway.File) (err error) {
	var all []File
	for i := range files {
		use := &files[i]
		if at := slices.IndexFunc(known, func(k slipway.File) bool { return k.ID == use.ID && k.Name == use.Name }); at >= 0 && use.ID != "" {
			use.Object, use.Key, use.Digest, use.Template = known[at].Object, known[at].Key, known[at].Digest, known[at].Template
			continue
		}
		if all == nil {
			if all, err = f.List(ctx); err != nil {
				return err
			}
		}
		found, err := findItem(f.kind, cmp.Or(use.ID, use.Name, use.Object), all, nil)
		if err != nil && use.Name != "" {
			found, err = findItem(f.kind, use.Name, all, nil)
		}
		if err := usable(f.kind, found, err, namespace); err != nil {
			return err
		}
		use.Object, use.Name, use.ID, use.Digest, use.Template = found.Name, found.Spec.Name, found.ID, found.ID, found.Spec.Template
	}
	return nil
}
