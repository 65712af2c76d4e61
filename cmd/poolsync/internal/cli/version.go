package cli

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolsync/poolsync/internal/mco"
)

// Build describes this binary.
type Build struct {
	// Version is the module's version, or "devel".
	Version string `json:"version"`
	// Commit is "unknown" if Go recorded none, as in a build outside Git.
	Commit string `json:"commit"`
	// Modified is set if the checkout had changes that were not committed.
	Modified bool `json:"modified"`
	// Releases are those of OpenShift that are rendered exactly, and OpenShift is assumed where nothing tells which.
	Releases  []string `json:"releases"`
	OpenShift string   `json:"openshift"`
	Go        string   `json:"go"`
	Platform  string   `json:"platform"`
}

// String gives the version.
func (b Build) String() string { return b.Version }

// Version describes this binary.
func Version() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return describeBuild(info)
}

// pseudoVersion finds the commit after `go install …@commit`, which records no VCS settings.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})(\+\w+)?$`)

func describeBuild(info *debug.BuildInfo) Build {
	build := Build{
		Version: info.Main.Version, Commit: "unknown", OpenShift: mco.DefaultRelease().Name,
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	if build.Version == "" || build.Version == "(devel)" {
		build.Version = "devel"
	}
	if match := pseudoVersion.FindStringSubmatch(build.Version); match != nil {
		build.Commit = match[1]
	}
	for _, release := range mco.ExactReleases() {
		build.Releases = append(build.Releases, release.Name)
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			build.Commit = setting.Value
		case "vcs.modified":
			build.Modified = setting.Value == "true"
		}
	}
	return build
}

func versionCommand(env *Env) *cobra.Command {
	output := NewChoice("text", "text", "json")
	command := &cobra.Command{
		Use:   "version",
		Short: "Show the version, its commit and the OpenShift releases that it models",
		Args:  Takes(),
		RunE: func(*cobra.Command, []string) error {
			build := Version()
			if output.String() == "json" {
				return env.PrintJSON(build)
			}
			if build.Modified {
				build.Commit += " (modified)"
			}
			_, err := fmt.Fprintf(env.Stdout, "poolsync %s\ncommit:  %s\nmodels:  OpenShift %s\nassumes: OpenShift %s\nbuilt:   %s %s\n",
				build.Version, build.Commit, strings.Join(build.Releases, ", "), build.OpenShift, build.Go, build.Platform)
			return err
		},
	}
	command.Flags().VarP(output, "output", "o", "format of the result")
	return command
}
