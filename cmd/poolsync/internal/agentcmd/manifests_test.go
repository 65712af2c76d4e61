package agentcmd

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
)

func manifests(t *testing.T, args string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = cli.Main(t.Context(), strings.Fields("manifests "+args), nil, &out, &errs, func(env *cli.Env) []*cobra.Command {
		run := &cobra.Command{Use: "run"}
		run.Flags().Bool("adopt", false, "")
		run.Flags().String("listen", "", "")
		return append(ManifestCommands(env), run)
	})
	return code, out.String(), errs.String()
}

func TestSettingsReachTheAgent(t *testing.T) {
	code, stdout, stderr := manifests(t, "--namespace fleet --mode direct --image example.com/poolsync:1 --no-monitoring "+
		"--repo ssh://git@example.com/fleet.git --path $(HOME) --set adopt=true --set log-level=error")
	want := `- run - --mode=direct - --namespace=fleet - --listen=:8080 - --cache-dir=/var/cache/poolsync ` +
		`- --repo=ssh://git@example.com/fleet.git - --path=$$(HOME) - --adopt=true - --log-level=error env:`
	if code != 0 || stderr != "" || !strings.Contains(strings.Join(strings.Fields(stdout), " "), want) || strings.Contains(stdout, "monitoring.coreos.com") {
		t.Errorf("exit %d\n%s\n%s", code, stderr, stdout)
	}
}

func TestDefaultsSayWhatIsMissing(t *testing.T) {
	code, stdout, stderr := manifests(t, "")
	for _, want := range []string{"--mode=alongside", "kind: ServiceMonitor", "kind: PrometheusRule"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("the output lacks %q", want)
		}
	}
	if code != 0 || !strings.Contains(stderr, "no --image") || !strings.Contains(stderr, "no --repo") {
		t.Errorf("exit %d: %s", code, stderr)
	}
}

func TestBadSettingsPrintNothing(t *testing.T) {
	for args, want := range map[string]string{
		"--mode auto":                "want one of direct, alongside",
		"--set adopt":                "needs name=value",
		"--set adpot=true":           `did you mean "adopt"`,
		"--set adopt=maybe":          "want true or false",
		"--set log-level=loud":       "want one of debug",
		"--set listen=:9":            "cannot be passed on",
		"--set kubeconfig=x":         "cannot be passed on",
		"--image=":                   "not an image",
		"--namespace openshift-etcd": "needs one of its own",
		"--repo https://admin:hunter2@example.com/x":  "holds a password",
		"--repo https://admin:hunter2%@example.com/x": "holds a password",
	} {
		if code, stdout, stderr := manifests(t, args); code != 2 || stdout != "" || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: exit %d, %q; want %q", args, code, stderr, want)
		}
	}
}
