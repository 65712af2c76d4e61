package agentcmd

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

func TestWrongArgumentsAreNamed(t *testing.T) {
	for line, mentions := range map[string][]string{
		"approve worker":          {"NAME is missing", `"poolsync status" gives its name`},
		"approve":                 {"POOL is missing", "NAME is missing"},
		"approve worker --reread": {"a pool or --reread"},
		"pause":                   {"POOL is missing", "poolsync status"},
		"pause worker --all":      {"a pool or --all"},
		"resume":                  {"POOL is missing"},
		"retry worker infra":      {`unexpected argument "infra": retry takes only POOL`},
		"history worker infra":    {`unexpected argument "infra"`},
		"status worker":           {`unexpected argument "worker": status takes only flags`},
	} {
		var output bytes.Buffer
		args := append(strings.Fields(line), "--kubeconfig", filepath.Join(t.TempDir(), "none"))
		if code := cli.Main(t.Context(), args, nil, &output, &output, Commands); code != 2 {
			t.Errorf("%s exits %d", line, code)
		}
		wantAll(t, output.String(), mentions...)
	}
}
