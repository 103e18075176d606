// Command web is the whole content of the example image. It lets a cluster
// with no registry run something that answers.
//
//	web                  serve $MESSAGE on :8080, and the folder /data under /files/
//	web get URL          print the answer of URL
//	web write FILE TEXT  write TEXT to FILE
//	web exit CODE [TEXT] print TEXT and exit with CODE
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0:
		return serve()
	case args[0] == "get" && len(args) == 2:
		return get(args[1])
	case args[0] == "write" && len(args) == 3:
		return os.WriteFile(args[1], []byte(args[2]), 0o644)
	case args[0] == "exit" && len(args) >= 2:
		code, err := strconv.Atoi(args[1])
		if err != nil {
			return fmt.Errorf("exit code %q is not a number", args[1])
		}
		fmt.Println(strings.Join(args[2:], " "))
		os.Exit(code)
	}
	return errors.New("usage: web [get URL | write FILE TEXT | exit CODE [TEXT]]")
}

func serve() error {
	mux := http.NewServeMux()
	mux.Handle("/files/", http.StripPrefix("/files/", http.FileServer(http.Dir("/data"))))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, os.Getenv("MESSAGE"))
	})
	server := &http.Server{Addr: ":8080", Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	log.Print("listening on :8080")
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return server.Shutdown(grace)
	}
}

func get(url string) error {
	reply, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, reply.Status)
	}
	_, err = io.Copy(os.Stdout, reply.Body)
	return err
}
