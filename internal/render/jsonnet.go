package render

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/google/go-jsonnet"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

func (b *build) jsonnet(file string, options v1alpha1.ApplicationSourceJsonnet) error {
	vm := jsonnet.MakeVM()
	vm.SetTraceOut(io.Discard)
	vm.ErrorFormatter.SetMaxStackTraceSize(6)
	set := func(variables []v1alpha1.JsonnetVar, text, code func(name, value string)) {
		for _, v := range variables {
			if v.Code {
				code(v.Name, b.expand(v.Value))
			} else {
				text(v.Name, b.expand(v.Value))
			}
		}
	}
	set(options.ExtVars, vm.ExtVar, vm.ExtCode)
	set(options.TLAs, vm.TLAVar, vm.TLACode)
	imports := &importer{build: b, search: []string{b.dir}, cache: map[string]jsonnet.Contents{}}
	for _, lib := range options.Libs {
		imports.search = slices.Insert(imports.search, 0, within(".", lib)) // The last library wins.
	}
	vm.Importer(imports)

	text, err := vm.EvaluateFile(file)
	if err != nil {
		return &fileError{file: file, err: errors.New(strings.Join(strings.Fields(err.Error()), " "))}
	}
	if len(text) > 2*maxOutput {
		return &fileError{file: file, err: errOutputSize}
	}
	documents, err := readJSON(file, piece{[]byte(text), 1})
	if err != nil || documents[0].value == nil {
		return err
	}
	return b.add(file, 0, documents[0].value)
}

// importer looks beside the importing file, then in the libraries, then in the source's path.
type importer struct {
	*build
	search []string
	cache  map[string]jsonnet.Contents
}

func (i *importer) Import(from, name string) (jsonnet.Contents, string, error) {
	if path.IsAbs(name) {
		return jsonnet.Contents{}, "", fmt.Errorf("the import %q leads outside the source", name)
	}
	for _, dir := range slices.Concat([]string{path.Dir(from)}, i.search) {
		file := path.Join(dir, name)
		if contents, ok := i.cache[file]; ok {
			return contents, file, nil
		}
		data, err := i.files.read(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			if slices.Contains([]string{".jsonnet", ".libsonnet", ".json"}, path.Ext(file)) {
				data = decodeText(data)
			}
			data, err = i.decrypt(file, data)
		}
		if err != nil {
			return jsonnet.Contents{}, "", err
		}
		i.cache[file] = jsonnet.MakeContentsRaw(data)
		return i.cache[file], file, nil
	}
	return jsonnet.Contents{}, "", fmt.Errorf("the import %q is not beside the file, in directory.jsonnet.libs or in the source's path", name)
}
