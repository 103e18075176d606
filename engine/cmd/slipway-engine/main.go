// Command slipway-engine is upstream's Kubernetes, etcd, containerd and CoreDNS
// in one file. The name it is called by, or else its first argument, picks the
// program, which then behaves as upstream's own binary does.
package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var programs = map[string]func() int{
	"kube-apiserver":          apiServer,
	"kube-controller-manager": controllerManager,
	"kube-scheduler":          scheduler,
	"kubelet":                 kubelet,
	"kube-proxy":              proxy,
	"kubectl":                 kubectl,
	"etcd":                    etcd,
	"containerd":              containerd,
	"ctr":                     ctr,
	"coredns":                 coreDNS,
	"network-policy":          networkPolicy,
}

func main() {
	run, ok := programs[filepath.Base(os.Args[0])]
	if !ok && len(os.Args) > 1 {
		os.Args = os.Args[1:]
		run, ok = programs[os.Args[0]]
	}
	if !ok {
		names := strings.Join(slices.Sorted(maps.Keys(programs)), ", ")
		fmt.Fprintf(os.Stderr, "usage: slipway-engine PROGRAM [ARGUMENT...]\nPROGRAM is one of: %s\n", names)
		os.Exit(2)
	}
	os.Exit(run())
}
