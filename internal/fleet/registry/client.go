// Package registry reaches OCI registries, and is a small one for the images that one machine builds.
package registry

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net"
	"net/url"

	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// Open names a repository. logins is the content of a Docker config.json; with nil, the user's own is read.
func Open(ref string, logins []byte) (*remote.Repository, error) {
	repository, err := remote.NewRepository(ref)
	if err != nil {
		return nil, err
	}
	var store credentials.Store
	if logins != nil {
		if store, err = credentials.NewMemoryStoreFromDockerConfig(logins); err != nil {
			return nil, errors.New("the registry's credentials are not a Docker config.json")
		}
	} else if store, err = credentials.NewStoreFromDocker(credentials.StoreOptions{}); err != nil {
		store = credentials.NewMemoryStore() // A service may have no home.
	}
	host := (&url.URL{Host: repository.Reference.Registry}).Hostname()
	repository.PlainHTTP = host == "localhost" || net.ParseIP(host).IsLoopback()
	repository.Client = &auth.Client{Cache: auth.NewCache(), Credential: credentials.Credential(store)}
	return repository, nil
}

// Logins returns the Docker config.json that pushes to a Server.
func Logins(host, password string) []byte {
	login := map[string]string{"auth": base64.StdEncoding.EncodeToString([]byte("slipway:" + password))}
	data, _ := json.Marshal(map[string]map[string]map[string]string{"auths": {host: login}}) // Strings always encode.
	return data
}
