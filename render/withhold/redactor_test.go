package withhold

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.String()
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestASecretIsFoundAndRedactedInEveryEncoding(t *testing.T) {
	const password = `s3cr3t/pass+"word"?>~`
	set := RedactorOf(token("a password", password))
	padding := strings.Repeat("other text ", 9)
	encodings := map[string]string{
		"plain":            "is " + password + " here",
		"JSON":             `{"p":"s3cr3t/pass+\"word\"?\u003e~"}`,
		"percent":          "data:," + url.PathEscape(password),
		"all percent":      regexp.MustCompile(`..`).ReplaceAllString(fmt.Sprintf("%x", password), "%$0"),
		"percent twice":    url.QueryEscape(url.QueryEscape(password)),
		"URL base64":       base64.RawURLEncoding.EncodeToString([]byte("x" + password)),
		"base64 twice":     b64("auth: " + b64("user:"+password)),
		"gzip":             gzipped(padding + password),
		"gzip in base64":   "data:;base64," + b64(gzipped(padding+password)),
		"gzip in percent":  "data:," + url.PathEscape(gzipped(padding+password)),
		"base64 in gzip":   "data:;base64," + b64(gzipped(padding+b64(password))),
		"escaped base64":   "data:;base64," + url.QueryEscape(b64(gzipped(padding+password))),
		"wrapped base64":   regexp.MustCompile(`.{64}`).ReplaceAllString(b64(padding[:90]+password+padding), "$0\n    "),
		"run into a word":  "token" + b64(password),
		"a damaged stream": gzipped(padding + password)[:len(gzipped(padding+password))-6],
	}
	for shift := range 3 {
		encodings[fmt.Sprint("base64 shifted by ", shift)] = b64(strings.Repeat("x", shift) + password + " tail")
	}
	for name, text := range encodings {
		if value, found := set.Find([]byte(text)); !found || value.Name != "a password" {
			t.Errorf("%s: not found in %q", name, text)
		}
		redacted := set.Redact(text)
		if _, found := set.Find([]byte(redacted)); found || !strings.Contains(redacted, "[withheld]") {
			t.Errorf("%s: redacted to %q", name, redacted)
		}
	}
	if _, found := set.Find([]byte(padding + b64(gzipped(padding)))); found {
		t.Error("found in a text that does not hold it")
	}
}

func TestRedactKeepsTheRest(t *testing.T) {
	set := RedactorOf(token("a token", "tok-1234567"))
	for text, want := range map[string]string{
		"got " + b64("tok-1234567") + " from pool worker": "got [withheld] from pool worker",
		"dial http://svc:p@ss@proxy:3128 failed":          "dial http://[withheld]@proxy:3128 failed",
		"hash $6$salt$abcdefghijklmnop is bad":            "hash [withheld] is bad",
		"ssh://git@host:22/a and https://host/os@sha256":  "ssh://git@host:22/a and https://host/os@sha256",
	} {
		if got := set.Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestValues(t *testing.T) {
	auth := b64("robot:r0bot-password")
	for name, test := range map[string]struct {
		values    []SecretValue
		has, lack []string
	}{
		"pull secret": {
			inDockerConfig("", []byte(`{"auths": {"a.example": {"auth": "`+auth+`", "identitytoken": "identity-1"}}}`)),
			[]string{auth, "robot:r0bot-password", "r0bot-password", "identity-1"}, []string{"a.example", "robot"},
		},
		"old pull secret":      {inDockerConfig("", []byte(`{"a.example": {"auth": "`+auth+`"}}`)), []string{auth}, nil},
		"empty pull secret":    {inDockerConfig("", []byte(`{"auths":{}}`)), nil, []string{`{"auths":{}}`}},
		"a word as a password": {inURL("", "http://admin:openshift@proxy"), []string{"admin:openshift"}, []string{"openshift"}},
		"escaped password":     {inURL("", "http://u:p%40ss-word@proxy:1"), []string{"p%40ss-word", "p@ss-word"}, nil},
		"cloud.conf": {
			inCloudConfig("", "[Global]\nsecret-namespace = kube-system\npassword = \"two words 1\"\n"+`{"aadClientSecret":"azure-secret-1"}`),
			[]string{"two words 1", "azure-secret-1"}, []string{"kube-system"},
		},
	} {
		has := func(text string) bool {
			return slices.ContainsFunc(test.values, func(v SecretValue) bool { return v.Text == text })
		}
		for _, text := range test.has {
			if !has(text) {
				t.Errorf("%s: %q is not among %q", name, text, test.values)
			}
		}
		if i := slices.IndexFunc(test.lack, has); i >= 0 {
			t.Errorf("%s: %q counts as a secret", name, test.lack[i])
		}
	}
}
