package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/source"
)

const chartHelp = `CHART is a folder, an archive, an archive's URL, an oci://
reference, a name with --repo, or REPO/NAME for a repository that helm knows.
It and its missing dependencies are fetched by this command, with your credentials.`

// chartFlags say where a CHART argument is found.
type chartFlags struct {
	repo, version, username, password string
	plainHTTP, insecure, piped        bool
}

func (f *chartFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.repo, "repo", "", "the URL of the chart's repository")
	flags.StringVar(&f.version, "version", "", "the chart's version, or a range (default: the highest)")
	flags.StringVar(&f.username, "username", "", "the user for the repository or registry (default: as helm has saved it)")
	flags.BoolVar(&f.piped, "password-stdin", false, "read that user's password from standard input")
	flags.BoolVar(&f.plainHTTP, "plain-http", false, "reach the registry without TLS")
	flags.BoolVar(&f.insecure, "insecure-skip-tls-verify", false, "do not check the certificate of the repository or registry")
}

// readPassword follows --password-stdin, which must have standard input to itself.
func (f *chartFlags) readPassword(cmd *cobra.Command, values *valueFlags) (err error) {
	if !f.piped {
		return nil
	} else if values.piped() {
		return usagef("standard input cannot hold both the password and values: put the values in a file")
	}
	f.password, err = readSecret(cmd, "Password", true)
	return err
}

// chartRepository is an entry of Helm's repositories.yaml.
type chartRepository struct {
	Name, URL, Username, Password string
	Insecure                      bool `json:"insecure_skip_tls_verify"`
	plainHTTP                     bool
}

// read returns the files of a chart and of its dependencies.
func (f *chartFlags) read(ctx context.Context, chart string) ([]helm.File, error) {
	known, err := helmRepositories()
	if err != nil {
		return nil, err
	}
	if isWeb(chart) {
		file, err := f.downloadArchive(ctx, chart)
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.Remove(file) }()
		chart = file
	}
	var options source.Options
	var src v1alpha1.ApplicationSource
	if _, err := os.Stat(chart); err == nil && f.repo == "" {
		local, err := openLocal(chart, "")
		if err != nil {
			return nil, err
		}
		defer local.close()
		options.Local, src = local.snapshot, local.source
	} else {
		var repo chartRepository
		if repo, src, err = f.remote(ctx, chart, known); err != nil {
			return nil, err
		}
		known = append(slices.DeleteFunc(known, func(r chartRepository) bool { return r.URL == repo.URL }), repo)
	}
	secrets := mapped(known, chartRepository.secret)
	options.Secrets = func() []*corev1.Secret { return secrets }
	return render.ChartFiles(ctx, source.New(options), src)
}

func (f *chartFlags) remote(ctx context.Context, chart string, known []chartRepository) (repo chartRepository, src v1alpha1.ApplicationSource, err error) {
	src = v1alpha1.ApplicationSource{RepoURL: f.repo, Chart: chart, TargetRevision: cmp.Or(f.version, "*")}
	if reference, ok := strings.CutPrefix(chart, "oci://"); ok {
		folder, name, tag := splitReference(reference)
		src.TargetRevision = cmp.Or(tag, src.TargetRevision)
		src.RepoURL, src.Chart = "oci://"+strings.TrimSuffix(folder, "/"), name
		host, _, _ := strings.Cut(folder, "/")
		if saved, err := credentials.NewStore(helmConfig("HELM_REGISTRY_CONFIG", "registry/config.json"), credentials.StoreOptions{}); err == nil {
			login, _ := saved.Get(ctx, credentials.ServerAddressFromRegistry(host)) // Without one, the registry says what it wants.
			repo.Username, repo.Password = login.Username, login.Password
		}
	}
	alias, name, qualified := strings.Cut(chart, "/")
	for _, r := range known {
		if src.RepoURL == "" && qualified && r.Name == alias {
			src.RepoURL, src.Chart = r.URL, name
		}
		if r.URL == src.RepoURL {
			repo = r
		}
	}
	if src.RepoURL == "" {
		return repo, src, fmt.Errorf("%s is not a folder or archive on this machine, nor in a repository that helm knows; name its repository with --repo", chart)
	}
	repo.URL, repo.plainHTTP, repo.Insecure = src.RepoURL, f.plainHTTP, repo.Insecure || f.insecure
	repo.Username, repo.Password = cmp.Or(f.username, repo.Username), cmp.Or(f.password, repo.Password)
	return repo, src, nil
}

// secret is the repository in the form that the server's code for sources reads.
func (r chartRepository) secret() *corev1.Secret {
	data := map[string][]byte{}
	for key, value := range map[string]string{
		"type": "helm", "name": r.Name, "url": r.URL, "username": r.Username, "password": r.Password,
		"insecure": strconv.FormatBool(r.Insecure), "insecureOCIForceHttp": strconv.FormatBool(r.plainHTTP),
	} {
		data[key] = []byte(value)
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(r.Name, "given"), Labels: map[string]string{source.LabelSecretType: "repository"}}, Data: data}
}

// helmConfig returns the path of one of Helm's configuration files.
func helmConfig(variable, name string) string {
	home, _ := os.UserHomeDir()
	base := filepath.Join(home, ".config")
	if runtime.GOOS == "darwin" {
		base = filepath.Join(home, "Library", "Preferences")
	}
	folder := cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), base), "helm"))
	return cmp.Or(os.Getenv(variable), filepath.Join(folder, name))
}

func helmRepositories() ([]chartRepository, error) {
	file := helmConfig("HELM_REPOSITORY_CONFIG", "repositories.yaml")
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	var config struct{ Repositories []chartRepository }
	if err = cmp.Or(err, yaml.Unmarshal(data, &config)); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return config.Repositories, nil
}

func (f *chartFlags) downloadArchive(ctx context.Context, address string) (string, error) {
	data, err := download(ctx, address, f.username, f.password)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "slipway-chart-*.tgz")
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}
