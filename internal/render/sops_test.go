package render

import (
	"encoding/base64"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"slipway.dev/slipway/internal/render/sops"
	"slipway.dev/slipway/internal/source/sourcetest"
)

const canary = "c4nary-s3cret"

type ageKey struct {
	*age.X25519Identity
	t *testing.T
}

func newAgeKey(t *testing.T) ageKey {
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	return ageKey{identity, t}
}

// encrypt runs the real sops.
func (k ageKey) encrypt(name, content string, flags ...string) string {
	k.t.Helper()
	dir := files{name: content}.Write(k.t, k.t.TempDir())
	return sourcetest.Run(k.t, dir, "sops", slices.Concat([]string{"--encrypt", "--age", k.Recipient().String()}, flags, []string{name})...)
}

func (f *fixture) addKey(secretName string, k ageKey) {
	f.secrets = append(f.secrets, sourcetest.Secret(secretName, "", "keys.txt", "# created: today\r\n"+k.String()+"\r\n"))
}

const secretYAML = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: " + canary + "\n"

func TestDecryptsWhatSOPSEncrypts(t *testing.T) {
	key := newAgeKey(t)
	options := sops.Options{Unwrap: func(stanzas []sops.Stanza) ([]byte, error) {
		return unwrapDataKey([]string{"AGE-SECRET-KEY-1BAD", key.String()}, stanzas, "")
	}}
	const tree = `# head
text: "yes" # side
list:
  # item
  - "007"
  - 1.50
  - {on: true, none: null, empty: "", map: {}}
block: |
  two
  lines
n_unencrypted: [0x10, 1e3, false, 2024-01-02T03:04:05Z, é]
when: 2024-01-02T03:04:05Z
---
second: -3
`
	for _, flags := range [][]string{nil, {"--encrypted-regex", "^(list|second)$"}, {"--mac-only-encrypted"}} {
		encrypted := key.encrypt("a.yaml", tree, flags...)
		file, err := sops.Decrypt("a.yaml", []byte(encrypted), options)
		must(t, err)
		dir := files{"a.yaml": encrypted, "key": key.String()}.Write(t, t.TempDir())
		stock := sourcetest.Run(t, dir, "env", "SOPS_AGE_KEY_FILE=key", "sops", "--decrypt", "a.yaml")
		got, err := readMaps("got", file.Data)
		must(t, err)
		want, err := readMaps("want", []byte(stock))
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%v: got\n%s\nwant\n%s", flags, file.Data, stock)
		}
	}
	for name, plain := range map[string]string{
		"a.json": "{\n\t\"z\": \"é\\n\",\n\t\"a\": [\n\t\t1,\n\t\t2.5,\n\t\ttrue,\n\t\tnull\n\t]\n}\n",
		"a.env":  "A=b=c\nEMPTY=\nLINES=1\\n2\nB_unencrypted=x\n",
		"a.ini":  "top = 1\n\n[s]\nkey = `a#b`\n",
		"a.bin":  "\x00\xff\r\nbytes",
		"a.txt":  "yes",
	} {
		file, err := sops.Decrypt(name, []byte(key.encrypt(name, plain)), options)
		if must(t, err); string(file.Data) != plain {
			t.Errorf("%s is %q, want %q", name, file.Data, plain)
		}
	}
}

func TestSOPSEverywhere(t *testing.T) {
	key := newAgeKey(t)
	manifest := key.encrypt("s.yaml", secretYAML, "--encrypted-regex", "^stringData$")
	f := newFixture(t, files{
		"plain/s.yaml":     strings.ReplaceAll(manifest, "\n", "\r\n") + "---\n" + configMap("after"),
		"plain/.sops.yaml": "creation_rules: []",
		"whole/s.yaml":     key.encrypt("s.yaml", secretYAML),
		"chart/Chart.yaml": chartYAML("c", "1.0.0"), "chart/secrets.yaml": key.encrypt("v.yaml", "password: "+canary),
		"chart/other-cluster.yaml":        newAgeKey(t).encrypt("v.yaml", "password: other"),
		"chart/templates/a.yaml":          configMap("a", "password: {{ .Values.password }}"),
		"overlay/kustomization.yaml":      "resources: [../plain/s.yaml]\ncomponents: [part]\nnamePrefix: x-",
		"overlay/part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nsecretGenerator: [{name: generated, envs: [s.env], files: [key.pem]}]",
		"overlay/part/s.env":              key.encrypt("s.env", "# comment\nPASSWORD="+canary+"\n"),
		"overlay/part/key.pem":            key.encrypt("key.pem", canary),
		"operator/s.yaml":                 newAgeKey(t).encrypt("s.yaml", strings.Replace(secretYAML, "Secret", "SopsSecret", 1), "--encrypted-regex", "^stringData$"),
	})
	f.fails("path: plain", "plain/s.yaml", key.Recipient().String(), "slipway-age")
	f.addKey("slipway-age-other", key)
	f.fails("path: overlay", "no age key fits")
	f.addKey("slipway-age-default", key)

	for _, path := range []string{"plain", "whole"} {
		result := f.render("path: " + path)
		if wantFields(t, result.Objects[0], "stringData.password", canary, "metadata.name", "db", "sops", "<nil>"); !slices.Equal(result.Secrets, []string{canary}) {
			t.Errorf("%s: the secrets are %q", path, result.Secrets)
		}
	}
	if line, want := f.render("path: plain").Objects[1].Line, strings.Count(manifest, "\n")+2; line != want {
		t.Errorf("the object after an encrypted one is on line %d, want %d", line, want)
	}
	wantFields(t, f.render("{path: chart, helm: {valueFiles: ['secrets://secrets.yaml']}}").Objects[0], "data.password", canary)
	objects, encoded := f.render("path: overlay").Objects, base64.StdEncoding.EncodeToString([]byte(canary))
	wantFields(t, objects[1], "stringData.password", canary)
	wantFields(t, objects[2], "data", "map[PASSWORD:"+encoded+" key.pem:"+encoded+"]")
	if got := field(f.render("path: operator").Objects[0], "stringData.password"); !sops.IsCiphertext(got) {
		t.Errorf("a SopsSecret became %q", got)
	}

	// What was rendered with a key does not outlive it.
	f.render("path: plain")
	f.secrets = nil
	f.fails("path: plain", "no age key fits")
}

func TestTamperedSOPSIsRefused(t *testing.T) {
	key := newAgeKey(t)
	good := key.encrypt("s.yaml", secretYAML+"  user: me\n", "--encrypted-regex", "^stringData$")
	without := func(line string) string { return regexp.MustCompile(`(?m)^ *`+line+`.*\n`).ReplaceAllString(good, "") }
	stripped, _, _ := strings.Cut(good, "sops:")
	cases := map[string][2]string{
		"renamed":  {strings.Replace(good, "name: db", "name: other", 1), "MAC does not match"},
		"dropped":  {without("user:"), "MAC does not match"},
		"moved":    {strings.Replace(good, "password:", "token:", 1), "s.yaml:6: the value of stringData.token does not decrypt"},
		"nomac":    {without("mac:"), "has no mac"},
		"stripped": {stripped, "still encrypted"},
		"kms":      {strings.Replace(good, " age:", " kms:", 1), "not for an age key"},
	}
	content := files{}
	for dir, c := range cases {
		content[dir+"/s.yaml"] = c[0]
	}
	f := newFixture(t, content)
	f.addKey(AgeSecret, key)
	for dir, c := range cases {
		f.fails("path: "+dir, c[1])
	}
}

func TestErrorsNeverQuoteSecrets(t *testing.T) {
	key := newAgeKey(t)
	encrypted := key.encrypt("v.yaml", "password: "+canary)
	cases := map[string][2]string{
		"fail":        {`{{ fail .Values.password }}`, "fail/templates/a.yaml:1"},
		"transformed": {`{{ fail (.Values.password | upper | trunc 9) }}`, "transformed/templates/a.yaml:1"},
		"conditional": {`{{ if hasPrefix "c4" .Values.password }}{{ fail (b64enc .Values.password) }}{{ end }}`, "conditional/templates/a.yaml:1"},
		"anchor":      {`a: *{{ .Values.password }}`, "anchor/templates/a.yaml"},
		"kind":        {"apiVersion: v1\nkind: {{ .Values.password }}", "kind/templates/a.yaml"},
		"unrelated":   {`{{ required "set the image" .Values.image }}`, "set the image"},
		"schema":      {``, "schema/values.schema.json"},
	}
	content := files{"schema/values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`}
	for dir, c := range cases {
		content[dir+"/Chart.yaml"], content[dir+"/templates/a.yaml"], content[dir+"/s.yaml"] = chartYAML("c", "1.0.0"), c[0], encrypted
	}
	f := newFixture(t, content)
	f.addKey(AgeSecret, key)
	check := func(message string) {
		t.Log(message)
		if text := strings.ToLower(message); strings.Contains(text, "c4n") || strings.Contains(text, "yzruyxj5") {
			t.Errorf("the secret shows: %s", message)
		}
	}
	for dir, c := range cases {
		check(f.fails("{path: "+dir+", helm: {valueFiles: [s.yaml]}}", c[1]))
		req := f.request("path: " + dir)
		req.Values = [][]byte{[]byte("password: " + canary)}
		check(f.refuses(req, c[1]))
	}
	req := f.request("path: fail")
	req.Values = [][]byte{[]byte("password: *" + canary)}
	check(f.refuses(req, "values-from[0]"))
}

func TestRecipientsPastTheLimitAreNotPassedOverInSilence(t *testing.T) {
	keys := []string{newAgeKey(t).String()}
	_, err := unwrapDataKey(keys, make([]sops.Stanza, 257), "")
	wantError(t, err, "for 257 age recipients", "the first 256, which is the limit")
	_, err = unwrapDataKey(keys, make([]sops.Stanza, 256), "")
	wantError(t, err, "no age key fits")
}
