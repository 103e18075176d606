package agent

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Probe asks buildkitd for its workers, and wants at least one.
func Probe(ctx context.Context, socket string) error {
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// The answer's field 1 holds the workers. Reading it as an unknown field saves linking BuildKit's types.
	var answer emptypb.Empty
	if err := conn.Invoke(ctx, "/moby.buildkit.v1.Control/ListWorkers", &emptypb.Empty{}, &answer); err != nil {
		return errors.New("buildkitd does not answer: " + status.Convert(err).Message())
	}
	if field, _, _ := protowire.ConsumeTag(answer.ProtoReflect().GetUnknown()); field != 1 {
		return errors.New("buildkitd has no worker")
	}
	return nil
}

func (a *agent) probe(ctx context.Context) {
	problem := ""
	if a.Node.BuildkitProbeEnabled {
		if err := Probe(ctx, a.Socket); err != nil {
			problem = err.Error()
		}
	}
	if before := a.problem.Swap(&problem); problem != "" && (before == nil || *before == "") && ctx.Err() == nil {
		a.Log.Warn("the node cannot build", "reason", problem)
	}
}

func (a *agent) watchBuildkit(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			a.probe(ctx)
		}
	}
}
