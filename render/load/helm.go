package load

import (
	"path"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

const chartFile = "Chart.yaml"

func helmChart(dir string) decl.Finding {
	return decl.Finding{
		Severity: decl.Error, Code: decl.CodeHelmChart, File: path.Join(dir, chartFile), Line: 1,
		Message: "this is a Helm chart, and poolsync does not expand templates",
		Fix:     "commit its output, or pipe it in: helm template . | poolsync check -",
	}
}

// withoutCharts drops the files of Helm charts. A chart that makes our kinds is an error.
func withoutCharts(tree *source.Tree, files []source.File, found *collection) []source.File {
	reported := map[string]bool{} // by the directory of each chart
	for _, file := range files {
		if path.Base(file.Name) == chartFile {
			reported[path.Dir(file.Name)] = false
		}
	}
	if len(reported) == 0 {
		return files
	}
	return slices.DeleteFunc(files, func(file source.File) bool {
		for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
			if done, isChart := reported[dir]; isChart {
				if !done && (isSource(file.Name) || hasExtension(file.Name, ".tpl")) && mentionsOurs(tree, file) {
					reported[dir] = true
					found.report(helmChart(dir))
				}
				return true
			}
		}
		return false
	})
}

func mentionsOurs(tree *source.Tree, file source.File) bool {
	data, err := tree.Read(file.Entry)
	return err != nil || mightHoldOurs(document.Text(data))
}
