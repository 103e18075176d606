package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// containerMark tells our container from somebody else's of the same name, which is never removed.
const containerMark = "slipway.dev/fleet"

type container struct{ host }

func (c container) logs() string { return "docker logs " + c.Config.Name }

func (c container) command() []string {
	milliCPU, memory := c.limits()
	config := c.Config
	words := []string{
		"docker", "run", "--detach", "--name", config.Name, "--restart", "unless-stopped", "--network", "host", "--read-only",
		"--security-opt", "no-new-privileges", "--cpus", fmt.Sprint(float64(milliCPU) / 1000), "--memory", fmt.Sprint(memory),
		"--label", containerMark + "=" + config.Name, "--label", "org.opencontainers.image.version=" + config.Version,
		"--volume", c.onDisk(c.configFile()) + ":" + c.configFile() + ":ro", "--volume", c.onDisk(config.Snapshot.LocalPath) + ":" + config.Snapshot.LocalPath,
	}
	for _, ref := range secretRefs(config) {
		if _, err := os.Stat(config.Path(ref)); err == nil {
			words = append(words, "--volume", config.Path(ref)+":"+config.Path(ref)+":ro")
		}
	}
	return slices.Concat(words, []string{"--entrypoint", "slipway", config.ImageRef}, c.serveArgs())
}

func (c container) plan() (string, error) {
	words := c.command()
	for i, word := range words {
		if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-_./:=@") != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ") + "\n", nil
}

func (c container) discard(ctx context.Context) error {
	out, err := exec.CommandContext(ctx, "docker", "ps", "--all", "--quiet", "--filter", "label="+containerMark+"="+c.Config.Name).Output()
	if err != nil {
		return fmt.Errorf("listing containers with docker: %w", err)
	}
	for _, id := range strings.Fields(string(out)) {
		if err := run(ctx, []string{"docker", "stop", id}, []string{"docker", "rm", id}); err != nil {
			return err
		}
	}
	return nil
}

func (c container) apply(ctx context.Context) error {
	// An image that cannot be had must not cost the container that runs.
	if run(ctx, []string{"docker", "image", "inspect", c.Config.ImageRef}) != nil {
		if err := run(ctx, []string{"docker", "pull", c.Config.ImageRef}); err != nil {
			return err
		}
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	if err := c.discard(ctx); err != nil {
		return err
	}
	return c.start(ctx, c.logs(), c.command())
}

func (c container) restart(ctx context.Context) error {
	return c.start(ctx, c.logs(), []string{"docker", "restart", c.Config.Name})
}

func (c container) remove(ctx context.Context) error {
	if err := c.discard(ctx); err != nil {
		return err
	}
	return c.removeFile(c.configFile())
}
