// Package hapi holds the messages of Tiller's API, whose protobuf forms are under api/hapi.
package hapi

// Chart is a chart with its subcharts.
type Chart struct {
	Metadata  *Metadata  `json:"metadata,omitempty"`
	Templates []Template `json:"templates,omitempty"`
	// Dependencies stay encoded, so that whoever reads them can bound their depth.
	Dependencies [][]byte `json:"dependencies,omitempty"`
	Values       *Config  `json:"values,omitempty"`
	Files        []File   `json:"files,omitempty"`
}

// Config is values.
type Config struct {
	Raw    string           `json:"raw,omitempty"`
	Values map[string]Value `json:"values,omitempty"`
}

// Value is a value that is given outside YAML.
type Value struct {
	Value string `json:"value,omitempty"`
}

// Template is a file of the templates folder.
type Template struct {
	Name string `json:"name,omitempty"`
	Data []byte `json:"data,omitempty"`
}

// Maintainer is somebody who looks after a chart.
type Maintainer struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
	URL   string `json:"url,omitempty"`
}

// Metadata is Chart.yaml, and its JSON is that file.
type Metadata struct {
	Name          string            `json:"name,omitempty"`
	Home          string            `json:"home,omitempty"`
	Sources       []string          `json:"sources,omitempty"`
	Version       string            `json:"version,omitempty"`
	Description   string            `json:"description,omitempty"`
	Keywords      []string          `json:"keywords,omitempty"`
	Maintainers   []Maintainer      `json:"maintainers,omitempty"`
	Engine        string            `json:"engine,omitempty"`
	Icon          string            `json:"icon,omitempty"`
	APIVersion    string            `json:"apiVersion,omitempty"`
	Condition     string            `json:"condition,omitempty"`
	Tags          string            `json:"tags,omitempty"`
	AppVersion    string            `json:"appVersion,omitempty"`
	Deprecated    bool              `json:"deprecated,omitempty"`
	TillerVersion string            `json:"tillerVersion,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
	KubeVersion   string            `json:"kubeVersion,omitempty"`
}

// File is any other file of a chart. It travels as a protobuf Any.
type File struct {
	Path string `json:"type_url"`
	Data []byte `json:"value"`
}
