package kms

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

var (
	awsName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
	// awsCode finds the name of an error in KMS's JSON or S3's XML. The rest may quote a credential.
	awsCode = regexp.MustCompile(`(?:"__type"\s*:\s*"(?:[^"#]*#)?|<Code>)([A-Za-z]{1,60})["<]`)
)

// awsService makes random keys, has KMS wrap them and keeps them in S3. It
// uses only the credentials in the URIs, never those of the machine.
type awsService struct {
	kms, s3 endpoint
	keyName string
}

type endpoint struct {
	service, region, url string
	credentials          aws.Credentials
}

func openAWS(keys, storage parameters) (Service, error) {
	if err := errors.Join(
		keys.want("region", "accessKeyID", "accessKey", "keyName", "[endpoint]"),
		storage.want("bucket", "region", "accessKeyID", "accessKey", "[endpoint]"),
	); err != nil {
		return nil, err
	}
	kms, kmsErr := newEndpoint("kms", keys)
	s3, s3Err := newEndpoint("s3", storage)
	if !awsName.MatchString(storage.values["bucket"]) {
		return nil, errors.New("the bucket of storage://aws is not the name of a bucket")
	}
	s3.url += storage.values["bucket"] + "/"
	return awsService{kms: kms, s3: s3, keyName: keys.values["keyName"]}, errors.Join(kmsErr, s3Err)
}

func newEndpoint(service string, p parameters) (endpoint, error) {
	e := endpoint{service: service, region: p.values["region"], credentials: aws.Credentials{AccessKeyID: p.values["accessKeyID"], SecretAccessKey: p.values["accessKey"]}}
	if !awsName.MatchString(e.region) {
		return e, fmt.Errorf("the region of %s is not the name of a region", p.of)
	}
	e.url = cmp.Or(p.values["endpoint"], os.Getenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), os.Getenv("AWS_ENDPOINT_URL"),
		"https://"+service+"."+e.region+".amazonaws.com")
	u, err := url.Parse(e.url)
	if err != nil || u.Host == "" || (u.Scheme != "https" && (u.Scheme != "http" || (u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()))) {
		return e, fmt.Errorf("the endpoint of %s must be an https URL, or http on loopback", p.of)
	}
	e.url = strings.TrimSuffix(e.url, "/") + "/"
	return e, nil
}

// refusal is an answer other than 200.
type refusal struct {
	service, code string
	status        int
}

func (r refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s answered %d %s", strings.ToUpper(r.service), r.status, r.code))
}

func (e endpoint) call(ctx context.Context, method, path string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the endpoint of %s is not a URL", e.service)
	}
	sum := sha256.Sum256(body)
	request.Header = header
	header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	if err := signer.NewSigner().SignHTTP(ctx, e.credentials, request, hex.EncodeToString(sum[:]), e.service, e.region, time.Now()); err != nil {
		return nil, err
	}
	client := http.Client{Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	reply, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", strings.ToUpper(e.service), errors.Unwrap(err))
	}
	defer func() { _ = reply.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(reply.Body, 64<<10))
	if reply.StatusCode == http.StatusOK {
		return answer, err
	}
	refused := refusal{service: e.service, status: reply.StatusCode}
	if match := awsCode.FindSubmatch(answer); match != nil {
		refused.code = string(match[1])
	}
	return nil, refused
}

// kmsMessage has the fields of Encrypt and Decrypt, in both directions.
type kmsMessage struct {
	KeyID             string            `json:"KeyId"`
	Plaintext         []byte            `json:",omitempty"`
	CiphertextBlob    []byte            `json:",omitempty"`
	EncryptionContext map[string]string `json:",omitempty"`
}

func (a awsService) callKMS(ctx context.Context, action, name string, message kmsMessage) (answer kmsMessage, err error) {
	// The name is bound to the ciphertext, so that whoever can write to the bucket cannot swap two keys.
	message.KeyID, message.EncryptionContext = a.keyName, map[string]string{"name": name}
	data, err := json.Marshal(message)
	if err == nil {
		data, err = a.kms.call(ctx, http.MethodPost, "", http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"TrentService." + action}}, data)
	}
	if err == nil && json.Unmarshal(data, &answer) != nil {
		err = errors.New("KMS did not answer in JSON")
	}
	return answer, err
}

func (a awsService) key(ctx context.Context, name string) ([]byte, error) {
	wrapped, err := a.s3.call(ctx, http.MethodGet, name, http.Header{}, nil)
	if refused, ok := errors.AsType[refusal](err); ok && refused.code == "NoSuchKey" {
		if err = a.create(ctx, name); err == nil {
			wrapped, err = a.s3.call(ctx, http.MethodGet, name, http.Header{}, nil)
		}
	}
	var opened kmsMessage
	if err == nil {
		opened, err = a.callKMS(ctx, "Decrypt", name, kmsMessage{CiphertextBlob: wrapped})
	}
	if err == nil && len(opened.Plaintext) != keySize {
		err = fmt.Errorf("it has %d bytes, not %d", len(opened.Plaintext), keySize)
	}
	if err != nil {
		return nil, fmt.Errorf("get %s from AWS: %w", name, err)
	}
	return opened.Plaintext, nil
}

// create never replaces a key. If somebody else stored one first, that is the key.
func (a awsService) create(ctx context.Context, name string) error {
	wrapped, err := a.callKMS(ctx, "Encrypt", name, kmsMessage{Plaintext: random()})
	if err != nil {
		return err
	}
	if len(wrapped.CiphertextBlob) == 0 {
		return errors.New("KMS answered with no ciphertext")
	}
	_, err = a.s3.call(ctx, http.MethodPut, name, http.Header{"If-None-Match": {"*"}, "Content-Type": {"application/octet-stream"}}, wrapped.CiphertextBlob)
	if refused, ok := errors.AsType[refusal](err); ok && refused.status == http.StatusPreconditionFailed {
		return nil
	}
	return err
}

func (a awsService) ownerID(ctx context.Context) ([]byte, error) {
	secret, err := a.key(ctx, "key-ownerSecret")
	if err != nil {
		return nil, err
	}
	return master{secret: secret}.ownerID(ctx)
}
