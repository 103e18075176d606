// Package boundtest shows, without a clock, that a limit holds and that a job grows with its input.
package boundtest

import (
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/race"
)

const childVariable = "SLIPWAY_TEST_CAPPED"

// Capped runs check in a process of its own, and fails if the heap and stacks there grow by more than mib MiB.
// On Linux the kernel refuses the process twice that. It must be all that its test or subtest does.
func Capped(t *testing.T, mib uint64, check func()) {
	t.Helper()
	if race.Enabled {
		t.Skip("the race detector cannot run under a cap on memory")
	}
	if os.Getenv(childVariable) == t.Name() {
		limit, before := mib<<20, mapped()
		debug.SetMemoryLimit(int64(before + limit/2))
		if err := limitData(2 * limit); err != nil {
			t.Fatal(err)
		}
		check()
		grown := mapped() - before
		if t.Logf("memory grew by %d MiB of %d", grown>>20, mib); grown > limit {
			t.Fail()
		}
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	// Under -short the child makes no namespace, and so stays in this one.
	child := exec.CommandContext(t.Context(), self, "-test.short", "-test.v", "-test.run", only)
	child.Env = append(os.Environ(), childVariable+"="+t.Name())
	out, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("under a cap of %d MiB: %v\n%.2000s", mib, err, out)
	}
	t.Logf("%s", regexp.MustCompile(`memory grew.*`).Find(out))
}

// Slow leaves a test that calls Capped out of -short. The capped process always has that flag, and goes on.
func Slow(t *testing.T) {
	t.Helper()
	if testing.Short() && os.Getenv(childVariable) == "" {
		t.Skip("reaching this limit takes too long for -short")
	}
}

// mapped is the most memory that the runtime has ever held.
func mapped() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Sys
}

// Refusal is an input past a limit.
type Refusal struct {
	// Says is a part of the error, which names the limit.
	Says string
	// MiB is the cap on memory, and includes what it takes to make the input.
	MiB uint64
	// Slow leaves a case of a second or so out of -short.
	Slow bool
	Try  func(t *testing.T) error
}

// Refuses tries each input under its cap.
func Refuses(t *testing.T, refusals map[string]Refusal) {
	for name, r := range refusals {
		t.Run(name, func(t *testing.T) {
			if r.Slow {
				Slow(t)
			}
			Capped(t, r.MiB, func() {
				if err := r.Try(t); err == nil || !strings.Contains(err.Error(), r.Says) {
					t.Errorf("got %.300v, want %q", err, r.Says)
				}
			})
		})
	}
}

type endless struct {
	t        testing.TB
	left     int64
	unread   string
	next     func(i int) string
	produced int
}

// Endless is head, and then next(0), next(1) and so on for ever. Reading more than most bytes of it fails the test.
func Endless(t testing.TB, most int64, head string, next func(i int) string) io.Reader {
	return &endless{t: t, left: most, unread: head, next: next}
}

// Repeat is Endless with one piece.
func Repeat(t testing.TB, most int64, head, piece string) io.Reader {
	piece = strings.Repeat(piece, 1+4096/len(piece))
	return Endless(t, most, head, func(int) string { return piece })
}

func (e *endless) Read(p []byte) (int, error) {
	if e.left <= 0 {
		e.t.Error("the input was read on far past the limit")
		return 0, io.ErrUnexpectedEOF
	}
	if e.unread == "" {
		e.unread = e.next(e.produced)
		e.produced++
	}
	n := copy(p, e.unread)
	e.unread, e.left = e.unread[n:], e.left-int64(n)
	return n, nil
}

// Gzip is one member of a gzip stream. Members in a row read as their texts in a row.
func Gzip(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	// Neither can fail with a Builder.
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

// AliasBomb is some 400 KiB of YAML, a map, that is 10 GB when written out.
func AliasBomb() string {
	return "a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a, ", 50_000) + "]\n"
}

// Must ends the test on an error. It is for the packages that sourcetest imports, and which therefore cannot use its own.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
