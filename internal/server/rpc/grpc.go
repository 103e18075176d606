package rpc

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"slipway.dev/slipway/internal/api/fault"
)

// A frame is a byte of flags, four of length, and the message.
const (
	frameHeader    = 5
	flagCompressed = 0x01
	flagTrailer    = 0x80
)

func (m *Mux) serveGRPC(w http.ResponseWriter, r *http.Request) {
	contentType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	base := strings.TrimSuffix(contentType, "+proto")
	x := &grpcExchange{w: w, r: r, web: base == "application/grpc-web"}
	if !x.web && (base != "application/grpc" || r.ProtoMajor < 2) {
		http.Error(w, "send application/grpc over HTTP/2, or application/grpc-web+proto", http.StatusUnsupportedMediaType)
		return
	}
	name := strings.TrimPrefix(r.URL.Path, "/")
	if !x.web && slices.Contains(reflectionMethods, name) {
		m.serveReflection(x, name)
		return
	}
	w.Header().Set("Content-Type", contentType)
	if method, ok := m.methods[name]; ok {
		m.serve(method, x, w, r)
		return
	}
	x.finish(fault.Unimplemented.Errorf("Slipway does not implement %.200s", name))
}

// grpcExchange is a call over gRPC or gRPC-web. A client's deadline needs no
// handling: when it passes, the client cancels the request.
type grpcExchange struct {
	w      http.ResponseWriter
	r      *http.Request
	web    bool
	codecs Codecs
	opened bool
}

func (x *grpcExchange) receive(method *Method, request any, limit int64) (err error) {
	if x.codecs, err = method.Codecs(); err != nil {
		return fault.Internal.Errorf("%w", err)
	}
	var header [frameHeader]byte
	if _, err := io.ReadFull(x.r.Body, header[:]); err != nil {
		return fmt.Errorf("reading the frame's header: %w", err)
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	if length > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	// Reading to the body's end lets HTTP/1 notice when the client goes away.
	data, err := io.ReadAll(io.LimitReader(x.r.Body, length+1))
	if err != nil {
		return err
	}
	if int64(len(data)) != length {
		return fmt.Errorf("the body is not one message of %d bytes, as its frame says", length)
	}
	if header[0]&flagCompressed != 0 {
		if data, err = x.decompress(data, limit); err != nil {
			return err
		}
	}
	return x.codecs.Request.Decode(data, request)
}

func (x *grpcExchange) decompress(data []byte, limit int64) ([]byte, error) {
	if encoding := x.r.Header.Get("Grpc-Encoding"); encoding != "gzip" {
		x.w.Header().Set("Grpc-Accept-Encoding", "gzip")
		return nil, fault.Unimplemented.Errorf("the encoding %.40q is not supported; use gzip", encoding)
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(http.MaxBytesReader(nil, reader, limit))
}

func (x *grpcExchange) open() error {
	x.opened = true
	return write(x.w, nil)
}

func (x *grpcExchange) send(message any) error {
	frame, err := x.codecs.Response.Append(make([]byte, frameHeader, 1024), message)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-frameHeader))
	x.opened = true
	return write(x.w, frame)
}

func (x *grpcExchange) finish(err error) {
	code, message := strconv.Itoa(int(fault.KindOf(err))), ""
	if err != nil {
		message = percentEncode(err.Error())
	}
	if x.opened && x.web {
		// argocd takes any trailer for success, and only the lack of one for a failure.
		if err != nil && strings.HasPrefix(x.r.UserAgent(), "argocd-client/") {
			return
		}
		trailer := "grpc-status: " + code + "\r\ngrpc-message: " + message + "\r\n"
		_ = write(x.w, append(binary.BigEndian.AppendUint32([]byte{flagTrailer}, uint32(len(trailer))), trailer...))
		return
	}
	// With no message sent, the status goes in the headers, which is the only place where argocd looks under gRPC-web.
	prefix := ""
	if x.opened {
		prefix = http.TrailerPrefix
	}
	x.w.Header().Set(prefix+"Grpc-Status", code)
	if message != "" {
		x.w.Header().Set(prefix+"Grpc-Message", message)
	}
}

// percentEncode makes a status message fit in a header, as gRPC asks.
func percentEncode(message string) string {
	const maxLength = 6 << 10
	var b strings.Builder
	for _, r := range message {
		if b.Len() > maxLength {
			return b.String() + "..."
		}
		if r >= ' ' && r <= '~' && r != '%' {
			b.WriteRune(r)
			continue
		}
		for _, c := range []byte(string(r)) {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}
