package main

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/cloudnativelabs/kube-router/v2/pkg/controllers/netpol"
	"github.com/cloudnativelabs/kube-router/v2/pkg/healthcheck"
	"github.com/cloudnativelabs/kube-router/v2/pkg/options"
	"github.com/cloudnativelabs/kube-router/v2/pkg/svcip"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

// networkPolicy runs kube-router's NetworkPolicy controller on nftables, and no other part of kube-router.
func networkPolicy() int {
	config := options.NewKubeRouterConfig()
	flags := flag.NewFlagSet("network-policy", flag.ExitOnError)
	kubeconfig := flags.String("kubeconfig", "", "how to reach the cluster")
	services := flags.String("service-cluster-ip-range", "", "the range of Services' addresses")
	flags.StringVar(&config.HostnameOverride, "hostname-override", "", "the name of this node")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	config.ClusterIPCIDRs, config.EnableIPv4, config.UseNftablesForNetpol = []string{*services}, true, true

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return exitCode("network-policy", enforce(ctx, *kubeconfig, config))
}

type policyInformers struct {
	factory informers.SharedInformerFactory
}

func (i policyInformers) Pods() cache.SharedIndexInformer {
	return i.factory.Core().V1().Pods().Informer()
}

func (i policyInformers) Namespaces() cache.SharedIndexInformer {
	return i.factory.Core().V1().Namespaces().Informer()
}

func (i policyInformers) NetworkPolicies() cache.SharedIndexInformer {
	return i.factory.Networking().V1().NetworkPolicies().Informer()
}

func enforce(ctx context.Context, kubeconfig string, config *options.KubeRouterConfig) error {
	access, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(access)
	if err != nil {
		return err
	}
	tables, err := netpol.NewKnftablesInterfaces(ctx, config)
	if err != nil {
		return err
	}
	watched := policyInformers{informers.NewSharedInformerFactory(client, 0)}

	// The controller rewrites its rules at every change of any pod, so a cluster
	// with no policy is spared it. Rules left by an earlier run must still go.
	needed, need := context.WithCancel(ctx)
	defer need()
	for _, table := range tables {
		if chains, err := table.List(ctx, "chains"); err != nil || len(chains) > 0 {
			need()
		}
	}
	if _, err := watched.NetworkPolicies().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { need() }}); err != nil {
		return err
	}
	watched.factory.Start(ctx.Done())
	<-needed.Done()
	watched.Pods()
	watched.Namespaces()
	watched.factory.Start(ctx.Done())
	watched.factory.WaitForCacheSync(ctx.Done())
	if ctx.Err() != nil {
		return nil
	}

	ranges, err := svcip.NewValidator(svcip.Config{ClusterIPCIDRs: config.ClusterIPCIDRs, EnableIPv4: true})
	if err != nil {
		return err
	}
	// If it finds iptables, the controller rewrites the host's filter table to clean up after its other mode. nft is already found.
	if err := os.Unsetenv("PATH"); err != nil {
		return err
	}
	controller, err := netpol.NewNetworkPolicyController(client, config, watched, new(sync.Mutex), nil, nil, nil, ranges, tables)
	if err != nil {
		return err
	}
	heartbeats := make(chan *healthcheck.ControllerHeartbeat)
	go func() {
		for range heartbeats {
			continue
		}
	}()
	var running sync.WaitGroup
	running.Add(1)
	controller.Run(heartbeats, ctx.Done(), &running)
	running.Wait()
	return nil
}
