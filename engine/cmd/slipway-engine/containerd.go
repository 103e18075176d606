package main

import (
	"context"
	"fmt"
	"os"

	_ "github.com/containerd/containerd/v2/cmd/containerd/builtins" // the standard plugins, CRI among them
	"github.com/containerd/containerd/v2/cmd/containerd/command"
	ctrapp "github.com/containerd/containerd/v2/cmd/ctr/app"
)

func containerd() int {
	return exitCode("containerd", command.App().Run(context.Background(), os.Args))
}

func ctr() int {
	return exitCode("ctr", ctrapp.New().Run(context.Background(), os.Args))
}

func exitCode(program string, err error) int {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
		return 1
	}
	return 0
}
