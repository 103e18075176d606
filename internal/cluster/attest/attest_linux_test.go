package attest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

var tlsKey = []byte("the key of the connection")

// machine answers from a real TPM, and may then change the answer.
type machine struct {
	nodepb.NodeClient
	tpm    attest.TPM
	key    []byte
	change func(*nodepb.QuoteResponse) *nodepb.QuoteResponse
}

func (m machine) Quote(_ context.Context, request *nodepb.QuoteRequest, _ ...grpc.CallOption) (*nodepb.QuoteResponse, error) {
	quote, err := m.tpm.Quote(m.key, request.GetNonce())
	if err == nil && m.change != nil {
		quote = m.change(quote)
	}
	return quote, err
}

func (m machine) Activate(_ context.Context, request *nodepb.ActivateRequest, _ ...grpc.CallOption) (*nodepb.ActivateResponse, error) {
	secret, err := m.tpm.Activate(request)
	return &nodepb.ActivateResponse{Secret: secret}, err
}

func TestOnlyAFreshQuoteOfTheRightTPMIsAProof(t *testing.T) {
	tpm, other := attest.TPM(testcluster.NewTPM(t).Socket), attest.TPM(testcluster.NewTPM(t).Socket)
	var recorded *nodepb.QuoteResponse
	proof, err := attest.Challenge(t.Context(), machine{tpm: tpm, key: tlsKey, change: func(q *nodepb.QuoteResponse) *nodepb.QuoteResponse { recorded = q; return q }}, tlsKey)
	sourcetest.Must(t, err)
	if key, _ := tpm.EndorsementKey(); proof.EndorsementKey != key || len(proof.PCRs) != 16 {
		t.Fatalf("the proof is %+v", proof)
	}
	for name, c := range map[string]struct {
		machine
		want string
	}{
		"replayed":        {machine{tpm: tpm, key: tlsKey, change: func(*nodepb.QuoteResponse) *nodepb.QuoteResponse { return recorded }}, "replayed"},
		"another TLS key": {machine{tpm: tpm, key: []byte("another")}, "relayed"},
		"a changed PCR": {machine{tpm: tpm, key: tlsKey, change: func(q *nodepb.QuoteResponse) *nodepb.QuoteResponse {
			q.Pcrs[4][0]++
			return q
		}}, "not those that were quoted"},
		"a changed quote": {machine{tpm: tpm, key: tlsKey, change: func(q *nodepb.QuoteResponse) *nodepb.QuoteResponse {
			q.Quote[len(q.Quote)-1]++
			return q
		}}, "not signed"},
		"another TPM's endorsement key": {machine{tpm: other, key: tlsKey, change: func(q *nodepb.QuoteResponse) *nodepb.QuoteResponse {
			q.EndorsementKey = recorded.GetEndorsementKey()
			return q
		}}, "not in the TPM of the endorsement key"},
		"a key that is not for quotes": {machine{tpm: tpm, key: tlsKey, change: func(q *nodepb.QuoteResponse) *nodepb.QuoteResponse {
			q.AttestationKey = q.GetEndorsementKey()
			return q
		}}, "restricted signing key"},
		"empty": {machine{tpm: tpm, key: tlsKey, change: func(*nodepb.QuoteResponse) *nodepb.QuoteResponse { return new(nodepb.QuoteResponse) }}, "endorsement key"},
	} {
		if _, err := attest.Challenge(t.Context(), c.machine, tlsKey); !errors.Is(err, attest.ErrFalse) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAStateMatchesAsAWhole(t *testing.T) {
	key := attest.Fingerprint(tlsKey)
	booted := func(firmware, loader byte) attest.Proof {
		proof := attest.Proof{EndorsementKey: key}
		for range 16 {
			proof.PCRs = append(proof.PCRs, make([]byte, 32))
		}
		proof.PCRs[0][0], proof.PCRs[4][0] = firmware, loader
		return proof
	}
	var reference clusterapi.Reference
	for _, proof := range []attest.Proof{booted(1, 1), booted(2, 2), booted(2, 2)} {
		state, err := attest.State("host", proof.PCRs, attest.DefaultPCRs)
		sourcetest.Must(t, err)
		reference = attest.Merge(reference, clusterapi.Reference{EndorsementKeys: []clusterapi.Fingerprint{key}, States: []clusterapi.BootState{state}})
	}
	file, _ := json.Marshal(attest.NewFile(reference))
	reference, err := attest.Parse(file)
	sourcetest.Must(t, err)
	if name, err := attest.Match(reference, booted(2, 2), nil); name != "host-2" || len(reference.States) != 2 {
		t.Errorf("got %q, %v of %+v", name, err, reference)
	}
	_, err = attest.Match(reference, booted(1, 2), nil)
	sourcetest.WantError(t, err, "PCR 4 is 02")

	member := booted(1, 1)
	member.PCRs[attest.ClusterPCR] = attest.Extended(make([]byte, 32), []byte("ours"))
	_, err = attest.Match(reference, member, []byte("ours"))
	sourcetest.Must(t, err)
	_, err = attest.Match(reference, member, []byte("theirs"))
	sourcetest.WantError(t, err, "PCR 15")
	member.EndorsementKey = attest.Fingerprint(nil)
	_, err = attest.Match(reference, member, []byte("ours"))
	sourcetest.WantError(t, err, "endorsement key")

	for _, bad := range [][]byte{nil, []byte(`{"version": 2}`), bytes.ReplaceAll(file, []byte(`"15"`), []byte(`"16"`)),
		[]byte(`{"version": 1, "endorsementKeys": ["` + key + `"], "states": [{"name": "any", "pcrs": {}}]}`)} {
		if _, err := attest.Parse(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
