package ci_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// job is what a runner would do for one of the files, less installing Go and poolsync.
type job struct {
	fullHistory bool
	// allBranches is set if the checkout itself brings the other branches.
	allBranches bool
	steps       []step
}

type step struct {
	Uses, Run, If string
	With, Env     map[string]string
}

func (s step) runsAfterFailure() bool { return strings.Contains(s.If, "!cancelled()") }

func installs(command string) bool {
	return strings.HasPrefix(command, "go install github.com/poolsync/poolsync/cmd/poolsync@")
}

func readYAML(t *testing.T, file string, into any) {
	t.Helper()
	content, err := os.ReadFile(file)
	check(t, err)
	check(t, yaml.Unmarshal(content, into))
}

func readWorkflow(t *testing.T, file string) (j job) {
	var workflow struct {
		Jobs struct{ Review struct{ Steps []step } }
	}
	readYAML(t, file, &workflow)
	for _, s := range workflow.Jobs.Review.Steps {
		if strings.HasPrefix(s.Uses, "actions/checkout@") && s.With["fetch-depth"] == "0" {
			j.fullHistory, j.allBranches = true, true
		}
		if s.Run != "" && !installs(s.Run) {
			j.steps = append(j.steps, s)
		}
	}
	return j
}

func readPipeline(t *testing.T, file string) job {
	var pipeline struct {
		Poolsync struct {
			Variables    map[string]string
			BeforeScript []string `yaml:"before_script"`
			Script       []string
		}
	}
	readYAML(t, file, &pipeline)
	lines := slices.DeleteFunc(slices.Concat(pipeline.Poolsync.BeforeScript, pipeline.Poolsync.Script), installs)
	return job{fullHistory: pipeline.Poolsync.Variables["GIT_DEPTH"] == "0", steps: []step{{Run: strings.Join(lines, "\n")}}}
}
