package withhold_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/record"
	"github.com/poolsync/poolsync/render/rendertest"
	"github.com/poolsync/poolsync/render/withhold"
)

func file(path string, mode int, text string) string {
	return rendertest.MachineConfig("a", "worker", rendertest.Config(fmt.Sprintf("storage: {files: [{path: %s, mode: %d, contents: {source: 'data:;base64,%s'}}]}",
		path, mode, base64.StdEncoding.EncodeToString([]byte(text)))))
}

func unit(text string) string {
	return rendertest.MachineConfig("a", "worker", rendertest.Config(fmt.Sprintf("systemd: {units: [{name: a.service, contents: %q}]}", "[Service]\n"+text)))
}

func TestACommittedSecretIsWithheldEverywhere(t *testing.T) {
	const secret = "Hunt3r2aB9xQ7mK4zP1wE5rT"
	plain := func(text string) string { return file("/etc/a", 0o644, text) }
	for _, test := range []struct {
		declare func(string) string
		text    string
	}{
		{plain, "-----BEGIN EC PRIVATE KEY-----\n%s\n-----END EC PRIVATE KEY-----"},
		{plain, `{"auths": {"r.example.com": {"auth": "%s"}}}`},
		{plain, "proxy=http://admin:%s@proxy.example.com"},
		{plain, "https_proxy=admin:%s@proxy.example.com:3128"},
		{plain, "node.session.auth.password_in = %s"},
		{plain, "GRUB2_PASSWORD=grub.pbkdf2.sha512.10000.%s"},
		{plain, "set superusers=root\npassword root %s"},
		{plain, `10.0.0.1 10.0.0.2 : PSK "%s"`},
		{plain, "machine a.example.com login admin password %s"},
		{plain, "  auth_pass %s"},
		{plain, "PrivateKey = %s"},
		{plain, "apiKey: %s"},
		{unit, "ExecStart=/usr/sbin/subscription-manager register --activationkey %s"},
		{func(text string) string { return file("/etc/ppp/chap-secrets", 0o644, text) }, "admin * %s *"},
		{func(text string) string { return file("/etc/a", 0o600, text) }, "1 SHA256 %s"},
		{unit, "ExecStart=/usr/bin/agent --token %s"},
		{unit, "ExecStart=/usr/bin/agent --client-secret '%s'"},
		{unit, "ExecStart=/usr/bin/curl -s -u admin:%s https://example.com"},
		{unit, "ExecStart=/usr/bin/podman login -u admin -p %s r.example.com"},
		{func(text string) string {
			argument, setting, _ := strings.Cut(text, "\n")
			return rendertest.MachineConfig("a", "worker", fmt.Sprintf("kernelArguments: [%q]", argument+setting))
		}, "netroot=iscsi:admin:%s@10.0.0.1::::iqn"},
	} {
		t.Run(test.text, func(t *testing.T) {
			// Only the line beside the secret changes, so a diff would show it as context.
			text := fmt.Sprintf(test.text, secret)
			before, after := rendertest.Render(t, nil, test.declare(text+"\nlevel=1\n")), rendertest.Render(t, nil, test.declare(text+"\nlevel=2\n"))
			pools := diff.Results(before, after)
			if len(pools) != 1 || strings.Contains(pools[0].Text(), secret) || !strings.Contains(pools[0].Text(), "withheld") {
				t.Errorf("the difference is %+v", pools)
			}
			tree, err := record.Write(after, record.Options{DigestKey: []byte("key")})
			if err != nil {
				t.Fatal(err)
			}
			everything := withhold.RedactorOf([]withhold.SecretValue{{Text: secret}})
			for name, data := range tree {
				if _, found := everything.Find(data); found {
					t.Errorf("%s holds the secret", name)
				}
			}
			quoting := decl.Findings{{Message: "this line is wrong: " + text}}
			for _, said := range []string{withhold.NewRedactor(after).Redact(text), withhold.FromFindings(quoting, after.Objects)[0].Message} {
				if strings.Contains(said, secret) {
					t.Errorf("a message reads %q", said)
				}
			}
		})
	}
}

func TestPrivateConfigurationIsNoSecret(t *testing.T) {
	for _, text := range []string{
		"PasswordAuthentication no\nKexAlgorithms ecdh-sha2-nistp256,diffie-hellman-group14-sha256\nHostKey /etc/ssh/ssh_host_ed25519_key\n",
		"-a always,exit -F arch=b64 -F path=/usr/libexec/dbus1/launchhelper64 -F key=privileged\n-w /etc/passwd -p wa -k identity\n",
		"[connection]\nuuid=5fb06bd0-0bb0-7ffb-45f1-d6edd65f3e03\n",
		"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl admin@example.com\n",
		"-----BEGIN CERTIFICATE-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE\n-----END CERTIFICATE-----\n",
		"podman login --password-stdin --authfile /run/auth.json\nagent --token $TOKEN --password-file /etc/a --secret --verbose\n",
		"podman pull r.example.com/a@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\n",
		"password    requisite     pam_pwquality.so\nproxy=http://admin:${PASSWORD}@proxy\n",
		"root\n",
	} {
		if found := withhold.InObject(rendertest.Declare(t, file("/etc/a", 0o600, text)).Objects[0].JSON); len(found) > 0 {
			t.Errorf("%q holds %s", text, found[0].What)
		}
	}
}

func TestWhatCannotBeSearchedIsWithheld(t *testing.T) {
	after := rendertest.Render(t, nil, file("/etc/a", 0o644, strings.Repeat("password=$variable\n", 30_000)+"password=hunter2\n"))
	text := diff.Results(rendertest.Render(t, nil), after)[0].Text()
	if strings.Contains(text, "hunter2") || !strings.Contains(text, "more than can be searched") {
		t.Errorf("the difference is %.200s", text)
	}
}
