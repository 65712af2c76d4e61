package export_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/vincent-petithory/dataurl"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/export"
)

// encodings gives configs that hold the text, in each way that a config can.
func encodings(t *testing.T, text string) map[string]object {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if _, err := writer.Write([]byte(text)); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	return map[string]object{
		"percent":      withFile("/etc/a", "data:,"+dataurl.EscapeString(text)),
		"base64":       withFile("/etc/a", "data:text/plain;charset=utf-8;base64,"+encode([]byte(text))),
		"gzip":         withFile("/etc/a", "data:;base64,"+encode(zipped.Bytes())),
		"gzip percent": withFile("/etc/a", "data:,"+dataurl.Escape(zipped.Bytes())),
		"twice":        withFile("/etc/a", dataurl.EncodeBytes([]byte("data: "+encode([]byte(text))))),
		"unit":         {"systemd": object{"units": []any{object{"name": "a.service", "contents": text}}}},
	}
}

func checkLeftOut(t *testing.T, label, what string, config object) {
	t.Helper()
	objects := []*decl.Object{machineConfig(t, "a", config)}
	for _, keep := range []bool{false, true} {
		files, findings := export.Files(objects, export.Options{KeepSecrets: keep})
		file, written := files["machineconfigs/a.yaml"]
		if len(findings) != 1 || findings[0].Severity != decl.Warning || !strings.Contains(findings[0].Message, what) || written != keep {
			t.Errorf("%s, keep %v: written %v, findings %v; want %q", label, keep, written, findings, what)
		}
		if strings.Contains(findings.Error(), "hunter2") || bytes.Contains(file, []byte("# ")) {
			t.Errorf("%s: the secret is spelled out: %v\n%s", label, findings, file)
		}
	}
}

func TestSecretsAreFoundInAnyEncoding(t *testing.T) {
	for text, what := range map[string]string{
		"-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n":           "a private key",
		`{"auths":{"example.com":{"auth": "hunter2"}}}`:            "registry credentials",
		"core:$6$hunter2$abcdefghijklmnop:19000":                   "a password hash",
		"HTTPS_PROXY=http://admin:hunter2@proxy.example.com":       "a URL with a password",
		"login ghp_hunter2hunter2hunter2hunter2":                   "a token",
		"curl -H 'Authorization: Bearer hunter2hunter2hunter2'":    "a token",
		"node.session.auth.password = hunter2":                     "a password or token",
		"Environment=API_TOKEN=hunter2":                            "a password or token",
		"ExecStart=/usr/bin/agent --token hunter2":                 "a password or token",
		`10.0.0.1 10.0.0.2 : PSK "hunter2"`:                        "an IPsec key",
		"AWS_SECRET_ACCESS_KEY=hunter2":                            "a password or token",
		`{"user": "admin", "password": "hunter2"}`:                 "a password or token",
		"[wireguard]\nprivate-key=hunter2hunter2hunter2hunter2=\n": "a password or token",
	} {
		for encoding, config := range encodings(t, text) {
			checkLeftOut(t, encoding+" "+text, what, config)
		}
	}
}

func TestSecretsAreFoundByTheirPlace(t *testing.T) {
	remote := object{"source": "https://example.com/a", "httpHeaders": []any{object{"name": "X-Key", "value": "hunter2"}}}
	for what, config := range map[string]object{
		`keys in "/etc/chrony.keys"`: withFile("/etc/chrony.keys", "data:,1%20SHA1%20hunter2"),
		"a disk key":                 {"storage": object{"luks": []any{object{"keyFile": object{"source": "data:,hunter2"}}}}},
		"an HTTP header":             {"storage": object{"files": []any{object{"path": "/etc/a", "contents": remote}}}},
	} {
		checkLeftOut(t, what, what, config)
	}
}

func TestOrdinaryContentIsNoSecret(t *testing.T) {
	for _, text := range []string{
		"-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE\n",
		"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl admin@example.com",
		"PasswordAuthentication no\npasswd:     files sss\n",
		`TOKEN=$(cat /run/token); curl -H "Authorization: Bearer $TOKEN" https://example.com:6443`,
		"password_file=/etc/a\nsecret: /etc/b\nuse_token=true\nBasic configuration follows",
		`{"auths":{}}`,
	} {
		for encoding, config := range encodings(t, text) {
			if _, findings := export.Files([]*decl.Object{machineConfig(t, "a", config)}, export.Options{}); len(findings) > 0 {
				t.Errorf("%s %q: %v", encoding, text, findings)
			}
		}
	}
}
