package kms

import (
	"context"
	"net/http"
)

// The tests of AWS are in a package of their own, since what isolates them imports this one.

type Message = kmsMessage

func CallS3(ctx context.Context, s Service, method, name string, body []byte) ([]byte, error) {
	return s.(awsService).s3.call(ctx, method, name, http.Header{}, body)
}

func Create(ctx context.Context, s Service, name string) error {
	return s.(awsService).create(ctx, name)
}

func Key(ctx context.Context, s Service, name string) ([]byte, error) { return s.key(ctx, name) }
