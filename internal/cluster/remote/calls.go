package remote

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"slipway.dev/slipway/internal/api/nodepb"
)

// Failure is a machine's answer that Init failed.
type Failure struct {
	Reason string
	Log    string // the end of the machine's log, if the caller had the init secret
}

func (f *Failure) Error() string { return f.Reason }

// Init makes the machine the first manager of a cluster. It asks again if the connection drops, until ctx ends.
func (m *Machine) Init(ctx context.Context, request *nodepb.InitRequest, progress func(string)) (success *nodepb.InitSuccessResponse, err error) {
	ctx = metadata.AppendToOutgoingContext(ctx, nodepb.ProgressHeader, "1")
	err = persist(ctx, progress, func() error {
		stream, err := nodepb.NewAPIClient(m).Init(ctx, request)
		var failure *Failure
		for err == nil {
			var response *nodepb.InitResponse
			response, err = stream.Recv()
			switch text := string(response.GetLog().GetLog()); {
			case response.GetInitSuccess() != nil:
				success = response.GetInitSuccess()
				return nil
			case response.GetInitFailure() != nil:
				failure = &Failure{Reason: response.GetInitFailure().GetError()}
			case failure != nil && len(failure.Log) < 1<<20:
				failure.Log += text
			case failure == nil && text != "":
				progress(strings.TrimSpace(text))
			}
		}
		if failure != nil {
			return failure
		}
		return err
	})
	return success, err
}

// CheckSecret tries an init secret, by a Join that names no cluster and so changes nothing.
func (m *Machine) CheckSecret(ctx context.Context, secret []byte) error {
	stream, err := nodepb.NewNodeClient(m).Join(ctx, &nodepb.JoinRequest{InitSecret: secret})
	if err == nil {
		_, err = stream.Recv()
	}
	if status.Code(err) == codes.InvalidArgument {
		return nil
	}
	return Plain(err)
}

// Join has the machine join a cluster, and returns its name. It asks again if the connection drops, until ctx ends.
func (m *Machine) Join(ctx context.Context, request *nodepb.JoinRequest, progress func(string)) (name string, err error) {
	err = persist(ctx, progress, func() error {
		stream, err := nodepb.NewNodeClient(m).Join(ctx, request)
		for err == nil {
			var news *nodepb.JoinProgress
			if news, err = stream.Recv(); err == nil {
				if name = news.GetName(); news.GetMessage() != "" {
					progress(news.GetMessage())
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return name, err
}

func persist(ctx context.Context, progress func(string), call func() error) error {
	for last := ""; ; {
		err := call()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if status.Code(err) != codes.Unavailable {
			return Plain(err)
		}
		if reason := Plain(err).Error(); reason != last {
			last = reason
			progress("lost the machine, and will ask again: " + reason)
		}
		time.Sleep(time.Second)
	}
}
