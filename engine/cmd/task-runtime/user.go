package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/user"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// setUser looks names up in the image. A pod itself can give only numbers.
func (s *settings) setUser(process *specs.Process, image *os.Root) error {
	if s.User == "" && len(s.Groups) == 0 {
		return nil
	}
	passwd, passwdErr := accounts(image, "etc/passwd")
	groups, groupsErr := accounts(image, "etc/group")
	if err := errors.Join(passwdErr, groupsErr); err != nil {
		return err
	}
	next := process.User
	if s.User != "" {
		found, err := user.GetExecUser(strings.TrimSuffix(s.User+":"+s.Group, ":"), nil, strings.NewReader(passwd), strings.NewReader(groups))
		if err != nil {
			return err
		}
		next.UID, next.GID = uint32(found.Uid), uint32(found.Gid)
		next.AdditionalGids = append(numbers(found.Sgids), next.GID)
	}
	further, err := user.GetAdditionalGroups(s.Groups, strings.NewReader(groups))
	if err != nil {
		return err
	}
	next.AdditionalGids = append(slices.Clone(next.AdditionalGids), numbers(further)...)
	if next.UID == 0 && process.User.UID != 0 {
		return fmt.Errorf("the user %s is root: write 0 for it", s.User)
	}
	process.User = next
	return nil
}

func accounts(image *os.Root, name string) (string, error) {
	file, err := openRegular(image.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("reading the image's /%s: %w", name, err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFile))
	return string(data), err
}

func numbers(ids []int) []uint32 {
	converted := make([]uint32, len(ids))
	for i, id := range ids {
		converted[i] = uint32(id)
	}
	return converted
}
