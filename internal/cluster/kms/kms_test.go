package kms

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
)

func TestConstellationsDerivation(t *testing.T) {
	service, err := Open(MasterURI(bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)), NoStore)
	if err != nil {
		t.Fatal(err)
	}
	keys, err := Derive(t.Context(), service, bytes.Repeat([]byte{3}, 32))
	if id := hex.EncodeToString(keys.ClusterID); err != nil || id != "cd40554e29112ca512c40ab93eff2304b45fc76fd675650e0e3cf8223fd28a3e" {
		t.Errorf("got %s, %v", id, err)
	}
}

func TestARefusalNamesTheCauseAndNoSecret(t *testing.T) {
	const (
		key = "hunter2hunter2hunter2hunter2hunt"
		aws = "kms://aws?region=r&accessKeyID=id&keyName=k&accessKey=" + key
		s3  = "storage://aws?region=r&accessKeyID=id&bucket=b&accessKey=" + key
	)
	for _, c := range [][3]string{
		{"kms://azure?clientSecret=" + key, NoStore, "kms://azure is not supported"},
		{aws, "storage://gcp?bucket=" + key, "storage://gcp is not supported"},
		{key, NoStore, "must start with kms://"},
		{"kms://" + key, NoStore, "must start with kms://"},
		{"kms://cluster-kms?key=" + key, NoStore, "lacks the parameter salt"},
		{"kms://cluster-kms?key=hunter2&salt=" + key, NoStore, "at least 16 bytes"},
		{"kms://cluster-kms?key=" + key + "%zz", NoStore, "%25"},
		{aws + "&" + key, s3, "unknown parameter"},
		{aws + "&endpoint=http://" + key + ".example.com", s3, "https URL"},
		{aws, NoStore, "needs storage://aws"},
		{"kms://cluster-kms?key=" + key + "&salt=" + key, s3, NoStore},
	} {
		if _, err := Open(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s with %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
