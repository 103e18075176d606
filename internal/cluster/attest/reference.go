package attest

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/clusterapi"
)

const fileVersion = 1

// DefaultPCRs hold the firmware, its option ROMs, the boot loader, the state of
// Secure Boot, and the cluster. The others change with settings, disks or files.
var DefaultPCRs = []int{0, 2, 4, 7, ClusterPCR}

var fingerprintForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// File is how reference values are stored.
type File struct {
	Version int `json:"version"`
	clusterapi.Reference
}

// NewFile holds reference in the present format.
func NewFile(reference clusterapi.Reference) File { return File{fileVersion, reference} }

// ParseFingerprint checks the form of one that somebody typed.
func ParseFingerprint(text string) (clusterapi.Fingerprint, error) {
	if text = strings.ToLower(strings.TrimSpace(text)); !fingerprintForm.MatchString(text) {
		return "", fmt.Errorf("%.80q is not a fingerprint, which is sha256: and 64 hex digits", text)
	}
	return clusterapi.Fingerprint(text), nil
}

// Parse reads a File in JSON or YAML, and wants it to admit some machines but not all.
func Parse(data []byte) (clusterapi.Reference, error) {
	var file File
	err := yaml.UnmarshalStrict(data, &file)
	switch r := file.Reference; {
	case file.Version > fileVersion:
		return r, fmt.Errorf("it has version %d, which needs a newer slipway", file.Version)
	case err != nil:
		return r, fmt.Errorf("it is not what 'slipway node measure' writes: %w", err)
	case file.Version != fileVersion || len(r.EndorsementKeys) == 0 || len(r.States) == 0:
		return r, errors.New("it needs a version, endorsementKeys and states; write one with 'slipway node measure'")
	}
	for i, key := range file.EndorsementKeys {
		if file.EndorsementKeys[i], err = ParseFingerprint(string(key)); err != nil {
			return file.Reference, err
		}
	}
	for _, state := range file.States {
		if _, err := registers(state); err != nil {
			return file.Reference, err
		}
	}
	return file.Reference, nil
}

func registers(state clusterapi.BootState) (map[int][]byte, error) {
	values := map[int][]byte{}
	for number, text := range state.PCRs {
		pcr, err := strconv.Atoi(number)
		if err != nil || pcr < 0 || pcr >= pcrCount {
			return nil, fmt.Errorf("the state %q has the PCR %q; give a number from 0 to %d", state.Name, number, pcrCount-1)
		}
		if values[pcr], err = hex.DecodeString(text); err != nil || len(values[pcr]) != NonceSize {
			return nil, fmt.Errorf("PCR %d of the state %q is not 64 hex digits", pcr, state.Name)
		}
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("the state %q has no PCR, so it would match any boot", state.Name)
	}
	return values, nil
}

// State picks registers out of all that a TPM holds.
func State(name string, values [][]byte, pcrs []int) (clusterapi.BootState, error) {
	state := clusterapi.BootState{Name: name, PCRs: map[string]string{}}
	for _, pcr := range pcrs {
		if pcr < 0 || pcr >= len(values) {
			return state, fmt.Errorf("there is no PCR %d to measure; give numbers from 0 to %d", pcr, len(values)-1)
		}
		state.PCRs[strconv.Itoa(pcr)] = hex.EncodeToString(values[pcr])
	}
	return state, nil
}

// Merge adds to a what it lacks of b. A state whose name is taken gets a number.
func Merge(a, b clusterapi.Reference) clusterapi.Reference {
	a = *a.DeepCopy()
	for _, key := range b.EndorsementKeys {
		if !slices.Contains(a.EndorsementKeys, key) {
			a.EndorsementKeys = append(a.EndorsementKeys, key)
		}
	}
	for _, state := range b.States {
		if slices.ContainsFunc(a.States, func(s clusterapi.BootState) bool { return maps.Equal(s.PCRs, state.PCRs) }) {
			continue
		}
		for n, name := 2, state.Name; slices.ContainsFunc(a.States, func(s clusterapi.BootState) bool { return s.Name == state.Name }); n++ {
			state.Name = fmt.Sprint(name, "-", n)
		}
		a.States = append(a.States, state)
	}
	return a
}

// Match returns the name of the state that the proof shows. A state must match
// as a whole, so old firmware cannot be mixed with a new boot loader. ClusterPCR
// may also have been extended with clusterID, if one is given.
func Match(reference clusterapi.Reference, proof Proof, clusterID []byte) (string, error) {
	if !slices.Contains(reference.EndorsementKeys, proof.EndorsementKey) {
		return "", fmt.Errorf("%w: the TPM's endorsement key %s is not among the reference values", ErrFalse, proof.EndorsementKey)
	}
	closest, fewest := errors.New("the reference values have no state"), pcrCount+1
	for _, state := range reference.States {
		wanted, err := registers(state)
		if err != nil {
			return "", err
		}
		var differences []string
		for _, pcr := range slices.Sorted(maps.Keys(wanted)) {
			got, want := proof.PCRs[pcr], wanted[pcr]
			switch {
			case bytes.Equal(got, want), pcr == ClusterPCR && clusterID != nil && bytes.Equal(got, Extended(want, clusterID)):
			case pcr == ClusterPCR:
				differences = append(differences, fmt.Sprintf("PCR %d is %x, not %x, as it is when the machine has been in another cluster since it booted", pcr, got, want))
			default:
				differences = append(differences, fmt.Sprintf("PCR %d is %x, not %x", pcr, got, want))
			}
		}
		if len(differences) == 0 {
			return state.Name, nil
		}
		if len(differences) < fewest {
			closest, fewest = fmt.Errorf("against the state %q, %s", state.Name, strings.Join(differences, "; ")), len(differences)
		}
	}
	return "", fmt.Errorf("%w: %w", ErrFalse, closest)
}
