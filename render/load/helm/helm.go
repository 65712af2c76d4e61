// Package helm renders a chart as `helm template` does, with Helm's own library.
//
// The library has no bound on its work, forgets lines, and lets a template read the clock and roll
// dice. So a chart is rendered twice. A probe of it, which counts its work and notes where each line
// comes from, runs first. Then the chart itself runs, at another time and with other dice.
package helm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/memo"
)

// defaultKubeVersion is fixed: the library's own default rises with each release, and the output with it.
const defaultKubeVersion = "v1.35.0"

// Release is a chart and all that its output depends on.
type Release struct {
	Chart *Chart `json:"-"`
	// Values lie over the chart's own, and later ones over earlier.
	Values []Values
	// Name, Namespace and KubeVersion may be empty.
	Name, Namespace, KubeVersion      string
	APIVersions                       []string
	IncludeCRDs, SkipHooks, SkipTests bool
	// At is where the release is asked for.
	At decl.Origin
}

// Values is a file of values.
type Values struct {
	File string
	Text []byte
}

// Key is the same for releases that give the same output. Size is about how large that is.
func (r Release) Key() (key memo.Key, size int) {
	settings, _ := json.Marshal(r) // it holds only text
	content := r.Chart.appendContent([][]byte{settings})
	for _, part := range content {
		size += len(part)
	}
	return memo.KeyOf("helm", content...), size
}

func (c *Chart) appendContent(content [][]byte) [][]byte {
	head, _ := json.Marshal([]any{c.dir, c.unpinned, len(c.files), len(c.subcharts)}) // as above
	content = append(content, head)
	for _, file := range c.files {
		content = append(content, []byte(file.Name), file.Data)
	}
	for _, subchart := range c.subcharts {
		content = subchart.appendContent(content)
	}
	return content
}

// Manifest is one document of the output.
type Manifest struct {
	Text []byte
	// Origin finds a line of Text in the templates.
	Origin func(line int) decl.Origin
	// Unpinned is the error to give if it is one of our objects, since a chart that took part can change by itself.
	Unpinned *decl.Finding
	// LookedUp says that its template asked for an object of the cluster, and was told that there is none.
	LookedUp bool
}

// Output is what a release gives.
type Output struct {
	Manifests []Manifest
	// Again is the output of another run. What differs there is a matter of time or chance.
	Again    []Manifest
	Findings decl.Findings
}

// Render runs the templates of a release.
func Render(release Release) Output {
	probed, actual := &run{Release: release, probe: newProbe()}, &run{Release: release}
	probed.render()
	if exhausted := probed.probe.exhausted; exhausted != nil {
		return Output{Findings: decl.Findings{*exhausted}}
	}
	actual.render()
	switch {
	case actual.findings.Err() != nil:
		return Output{Findings: actual.findings}
	case probed.findings.Err() != nil:
		return Output{Findings: decl.Findings{release.At.Finding(decl.Error, decl.CodeHelmUnstable,
			"the chart failed in one of two runs: "+probed.findings.Err().Error(), "take the time and random values out of its conditions")}}
	}
	actual.reportMissing(probed.probe)
	return Output{Manifests: actual.manifests(probed.probe), Again: probed.manifests(probed.probe), Findings: actual.findings}
}

// run is one rendering. Templates can change the values and the chart, so each run loads its own.
type run struct {
	Release
	// probe is nil for the chart as it is written.
	probe *probe
	// sources tells where each template of the loaded charts came from.
	sources map[*common.File]template
	// templates has the same by the library's names, and output what each gave.
	templates map[string]template
	output    map[string]string
	findings  decl.Findings
}

// template is a template as it is written, and its place.
type template struct {
	file     string
	source   []byte
	unpinned *decl.Finding
}

func (r *run) fail(at decl.Origin, message, fix string) {
	r.findings = append(r.findings, at.Finding(decl.Error, decl.CodeHelmChart, message, fix))
}

func (r *run) render() {
	defer func() {
		if cause := recover(); cause != nil { // the library does not check all that it is given
			r.fail(r.At, fmt.Sprint("Helm failed on this chart: ", cause), "")
		}
	}()
	r.sources, r.templates = map[*common.File]template{}, map[string]template{}
	chart := r.load(r.Chart, nil)
	values := r.values(chart)
	if r.findings.Err() != nil {
		return
	}
	r.nameTemplates(chart)
	functions := hermeticFunctions(r.probe != nil)
	if r.probe != nil {
		maps.Copy(functions, r.probe.functions())
	}
	var err error
	r.output, err = engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), chart, values)
	if err != nil {
		r.explain(err)
		return
	}
	if r.IncludeCRDs {
		for _, crd := range chart.CRDObjects() {
			r.output[crd.Filename], r.templates[crd.Filename] = string(crd.File.Data), r.sources[crd.File]
		}
	}
}

func (r *run) load(chart *Chart, unpinned *decl.Finding) *chartv2.Chart {
	loaded, _ := loader.LoadFiles(chart.files) // they loaded when they were gathered
	unpinned = cmp.Or(unpinned, chart.unpinned)
	for _, subchart := range chart.subcharts {
		loaded.AddDependency(r.load(subchart, unpinned))
	}
	for _, dependency := range loaded.Metadata.Dependencies {
		subchart := chart.carrying(dependency)
		if subchart == nil {
			continue
		}
		// The library knows no digest after a version.
		dependency.Version, _, _ = strings.Cut(dependency.Version, "@")
		if len(dependency.ImportValues) > 0 {
			unpinned = cmp.Or(unpinned, subchart.unpinned)
		}
	}
	for _, file := range slices.Concat(loaded.Templates, loaded.Files) {
		r.sources[file] = template{path.Join(chart.dir, file.Name), file.Data, unpinned}
	}
	if r.probe != nil {
		for _, file := range loaded.Templates {
			file.Data = []byte(r.probe.instrument(r.sources[file], string(file.Data), 0))
		}
	}
	return loaded
}

func (r *run) nameTemplates(chart *chartv2.Chart) {
	for _, file := range chart.Templates {
		r.templates[path.Join(chart.ChartFullPath(), file.Name)] = r.sources[file]
	}
	for _, subchart := range chart.Dependencies() {
		r.nameTemplates(subchart)
	}
}

// values gives what the templates see. It also drops the dependencies that are switched off.
func (r *run) values(chart *chartv2.Chart) common.Values {
	given := map[string]any{}
	for _, file := range r.Values {
		text := document.Text(file.Text)
		if file.File != "" && len(bytes.TrimSpace(text)) == 0 {
			r.findings = append(r.findings, decl.Origin{File: file.File, Line: 1}.Finding(decl.Warning, decl.CodeFileEmpty,
				"the file of values is empty, so what it had set would leave the nodes", "restore it; if it is meant to be empty, put a comment in it"))
		}
		values, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			r.findings = append(r.findings, explainYAML(file.File, text, err))
		}
		given = loader.MergeMaps(given, values)
	}
	capabilities := r.capabilities(chart)
	if chart.Metadata.Type == "library" {
		r.fail(r.Chart.origin(ChartFile, "type"), "a library chart gives no objects", "use a chart that depends on it")
	}
	if r.findings.Err() != nil {
		return nil
	}
	options := common.ReleaseOptions{Name: cmp.Or(r.Name, "release-name"), Namespace: cmp.Or(r.Namespace, "default"), Revision: 1, IsInstall: true}
	var top common.Values
	err := chartutil.ProcessDependencies(chart, given)
	if err == nil {
		top, err = commonutil.ToRenderValuesWithSchemaValidation(chart, given, options, capabilities, true)
	}
	if err != nil {
		r.fail(r.At, "the values do not fit the chart: "+err.Error(), "")
		return nil
	}
	if r.probe == nil {
		values, _ := top.Table("Values") // the library has just put it there
		r.validate(chart, values, nil)
	}
	return top
}

func (r *run) capabilities(chart *chartv2.Chart) *common.Capabilities {
	const fix = "set kubeVersion under helmCharts, or the annotation " + kubeVersionAnnotation + " in Chart.yaml"
	version, err := common.ParseKubeVersion(cmp.Or(r.KubeVersion, defaultKubeVersion))
	if err != nil {
		r.fail(r.At, strconv.Quote(r.KubeVersion)+" is not a version of Kubernetes, such as 1.33.0", fix)
		return nil
	}
	if needed := chart.Metadata.KubeVersion; needed != "" && !chartutil.IsCompatibleRange(needed, version.String()) {
		r.fail(r.At, "the chart needs Kubernetes "+needed+", and is rendered for "+version.Version, fix)
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, slices.Concat(capabilities.APIVersions, r.APIVersions)
	return capabilities
}

// errorPlace matches a template's name and line in a message of the library.
var errorPlace = regexp.MustCompile(`([^\s():"]+/templates/[^\n():"]+):(\d+)(?::\d+)?\)?:?\s*`)

// rangedValue matches where a message repeats the value that a range was given, which may be a secret.
var rangedValue = regexp.MustCompile(`(?s)(range can't iterate over) .*`)

// explain reports a template's failure at the innermost place that the library names.
func (r *run) explain(err error) {
	at, message := r.At, err.Error()
	for _, match := range errorPlace.FindAllStringSubmatchIndex(err.Error(), -1) {
		if source, known := r.templates[err.Error()[match[2]:match[3]]]; known {
			at.File, message = source.file, err.Error()[match[1]:]
			at.Line, _ = strconv.Atoi(err.Error()[match[4]:match[5]])
		}
	}
	message = rangedValue.ReplaceAllString(message, "$1 this value")
	fix := ""
	if strings.HasSuffix(message, `env" not defined`) {
		fix = "a chart cannot read the environment: use a value"
	}
	r.fail(at, "the template failed: "+strings.Join(strings.Fields(message), " "), fix)
}

// separator is where Helm cuts its output, even if text follows on the same line.
var separator = regexp.MustCompile(`(?m)^---[ \t]*`)

func (r *run) manifests(p *probe) []Manifest {
	var manifests []Manifest
	for _, name := range slices.Sorted(maps.Keys(r.output)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		source, traced := r.templates[name], cmp.Or(p.traces[name], &trace{})
		line := 0
		for _, part := range separator.Split(r.output[name], -1) {
			text := strings.TrimLeftFunc(part, unicode.IsSpace)
			line += strings.Count(part, "\n")
			above := line - strings.Count(text, "\n")
			if text == "" || r.skips(text) {
				continue
			}
			manifests = append(manifests, Manifest{
				Text: document.Text([]byte(text + "\n")), Unpinned: cmp.Or(source.unpinned, traced.unpinned), LookedUp: traced.lookedUp,
				Origin: func(line int) decl.Origin {
					return decl.Origin{File: source.file, Line: traced.sourceLine(above + line)}
				},
			})
		}
	}
	return manifests
}

func (r *run) skips(manifest string) bool {
	const annotation = "helm.sh/hook"
	if (!r.SkipHooks && !r.SkipTests) || !strings.Contains(manifest, annotation) {
		return false
	}
	documents, _ := document.All(document.Text([]byte(manifest)), document.Kubectl) // a broken one is reported when it is read
	if len(documents) == 0 {
		return false
	}
	hooks := document.Get[string](documents[0].Value, "metadata", "annotations", annotation)
	return hooks != "" && (r.SkipHooks || strings.Contains(hooks, "test"))
}
