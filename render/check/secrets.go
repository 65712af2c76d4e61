package check

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render/withhold"
)

func init() {
	onObject(decl.KindMachineConfig, checkCommittedSecrets)
	onObject(decl.KindMachineConfig, checkUnfilledSecrets)
}

func checkCommittedSecrets(s *subject) {
	for _, sighting := range withhold.InObject(s.JSON) {
		// OpenShift has no other way to give a node's user a password.
		if slices.Contains(sighting.Field, "passwordHash") || sighting.Unsearched() {
			continue
		}
		s.report(decl.CodeSecretCommitted, sighting.Field,
			cmp.Or(sighting.File, document.FieldName(sighting.Field))+" holds what looks like "+sighting.What+
				", which all who can read the repository can decode; plans and the rendered branch withhold it",
			"change the secret, and have a tool that can keep it deliver it to the nodes")
	}
}

// unfilled are what secrets tools replace. None of them looks inside a data URL, and the agent runs none.
var unfilled = []struct {
	tool    string
	pattern *regexp.Regexp
}{
	{"the Argo CD Vault Plugin", regexp.MustCompile(`<path:[^<>#\s]+#[^<>\n]+>`)},
	{"vals", regexp.MustCompile(`ref\+[a-z0-9]+://`)},
	{"SOPS", regexp.MustCompile(`ENC\[AES256_GCM,`)},
	{"Ansible Vault", regexp.MustCompile(`\$ANSIBLE_VAULT;`)},
	{"Bank-Vaults", regexp.MustCompile(`vault:[\w-]+/data/[\w./-]+#\w`)},
	{"1Password", regexp.MustCompile(`op://[\w -]+/[\w -]+/[\w-]+ *\}\}`)},
	{"ACM", regexp.MustCompile(`\{\{-? *(?:hub\b|fromSecret\b|copySecretData\b)`)},
	{"git-crypt", regexp.MustCompile(`^\x00GITCRYPT\x00`)},
}

func checkUnfilledSecrets(s *subject) {
	check := func(name string, at field, text []byte) {
		for _, placeholder := range unfilled {
			if placeholder.pattern.Match(text) {
				s.report(decl.CodeSecretUnfilled, at, name+" holds a placeholder of "+placeholder.tool+", which reaches the node as it is",
					"have the tool fill it in before the file is encoded, or deliver the secret in another way")
				return
			}
		}
	}
	for i, file := range s.config.Storage.Files {
		// Another check reports contents that do not decode.
		contents, _ := ignition.Contents(file.Contents)
		check(file.Path, configField.with("storage", "files", i, "contents", "source"), contents)
	}
	for i, unit := range s.config.Systemd.Units {
		at := configField.with("systemd", "units", i)
		if unit.Contents != nil {
			check(unit.Name, at.with("contents"), []byte(*unit.Contents))
		}
		for j, dropin := range unit.Dropins {
			if dropin.Contents != nil {
				check(unit.Name+".d/"+dropin.Name, at.with("dropins", j, "contents"), []byte(*dropin.Contents))
			}
		}
	}
}
