// Package kms derives a cluster's keys and IDs from the key service that an init request names.
//
// The URIs are secrets. No error of this package quotes more of one than its provider or the name of a parameter.
package kms

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	keySize    = 32
	minKeySize = 16

	// NoStore goes with a master secret, from which every key can be derived again.
	NoStore = "storage://no-store"
)

// Keys are what a cluster takes from its key service.
type Keys struct {
	ClusterID, OwnerID []byte
	// Secrets encrypts Kubernetes Secrets in etcd.
	Secrets []byte
}

// Service gives the same key for the same name, every time.
type Service interface {
	key(ctx context.Context, name string) ([]byte, error)
	ownerID(ctx context.Context) ([]byte, error)
}

// MasterURI names a master secret.
func MasterURI(key, salt []byte) string {
	return "kms://cluster-kms?" + url.Values{"key": {base64.URLEncoding.EncodeToString(key)}, "salt": {base64.URLEncoding.EncodeToString(salt)}}.Encode()
}

// Open checks the two URIs. It makes no request.
func Open(kmsURI, storageURI string) (Service, error) {
	provider, keys, keysErr := parse("kms", kmsURI, "cluster-kms", "aws")
	store, storage, storageErr := parse("storage", storageURI, "no-store", "aws")
	switch err := errors.Join(keysErr, storageErr); {
	case err != nil:
		return nil, err
	case provider == "aws" && store == "aws":
		return openAWS(keys, storage)
	case provider == "aws":
		return nil, errors.New("kms://aws needs storage://aws, to keep the keys that it wraps")
	case store != "no-store":
		return nil, errors.New("kms://cluster-kms stores nothing; use it with " + NoStore)
	}
	if err := errors.Join(keys.want("key", "salt"), storage.want()); err != nil {
		return nil, err
	}
	secret, secretErr := keys.bytes("key")
	salt, saltErr := keys.bytes("salt")
	return master{secret, salt}, errors.Join(secretErr, saltErr)
}

// Derive asks the service for the keys of the cluster with this salt.
func Derive(ctx context.Context, service Service, measurementSalt []byte) (keys Keys, err error) {
	measurement, err := service.key(ctx, "key-measurementSecret")
	if err != nil {
		return keys, err
	}
	secrets, err := service.key(ctx, "key-kubernetesSecrets")
	if err != nil {
		return keys, err
	}
	if keys.OwnerID, err = service.ownerID(ctx); err != nil {
		return keys, err
	}
	if keys.ClusterID, err = derive(measurement, measurementSalt, "key-clusterID"); err != nil {
		return keys, err
	}
	// By the cluster ID, so that two clusters of one owner share no key.
	keys.Secrets, err = derive(secrets, keys.ClusterID, "key-secrets-1")
	return keys, err
}

func derive(secret, salt []byte, info string) ([]byte, error) {
	return hkdf.Key(sha256.New, secret, salt, info, keySize)
}

type master struct{ secret, salt []byte }

func (m master) key(_ context.Context, name string) ([]byte, error) {
	return derive(m.secret, m.salt, name)
}

func (m master) ownerID(context.Context) ([]byte, error) {
	return derive(m.secret, []byte("Constellation"), "id")
}

// parameters are those of one URI.
type parameters struct {
	of     string
	values map[string]string
}

// parse avoids url.Parse, whose errors quote their input, and takes + for itself, as in an AWS key.
func parse(scheme, uri string, supported ...string) (string, parameters, error) {
	head, query, _ := strings.Cut(strings.TrimSpace(uri), "?")
	provider, ok := strings.CutPrefix(strings.TrimSuffix(head, "/"), scheme+"://")
	p := parameters{of: scheme + "://" + provider, values: map[string]string{}}
	choices := scheme + "://" + strings.Join(supported, " or "+scheme+"://")
	switch {
	case !ok || len(provider) > 15 || strings.Trim(provider, "abcdefghijklmnopqrstuvwxyz-") != "":
		return "", p, fmt.Errorf("%s_uri must start with %s", scheme, choices)
	case !slices.Contains(supported, provider):
		return "", p, fmt.Errorf("%s is not supported; use %s", p.of, choices)
	}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if _, twice := p.values[name]; err != nil || twice {
			return "", p, fmt.Errorf("%s has a parameter twice, or one with a %% that is not written as %%25", p.of)
		}
		p.values[name] = value
	}
	return provider, p, nil
}

// want checks that exactly these are given. One in brackets may be left out.
func (p parameters) want(names ...string) error {
	rest := maps.Clone(p.values)
	for _, name := range names {
		bare := strings.Trim(name, "[]")
		if p.values[bare] == "" && bare == name {
			return fmt.Errorf("%s lacks the parameter %s", p.of, name)
		}
		delete(rest, bare)
	}
	// An unknown name is not quoted: it may be the tail of a secret with an & in it.
	if len(rest) > 0 {
		return fmt.Errorf("%s has an unknown parameter; it takes only these: %s", p.of, strings.Join(names, ", "))
	}
	return nil
}

func (p parameters) bytes(name string) ([]byte, error) {
	value, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(p.values[name], "="))
	if err != nil || len(value) < minKeySize {
		return nil, fmt.Errorf("the %s of %s must be at least %d bytes, in URL-safe base64", name, p.of, minKeySize)
	}
	return value, nil
}
