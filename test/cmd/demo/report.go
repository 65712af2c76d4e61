package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"github.com/poolsync/poolsync/test/cmd/internal/stage"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

const (
	maxDiffLines = 70
	maxFileLines = 16
	maxExcerpt   = 60
)

// tree holds files by path.
type tree = map[string]string

func changedPaths(before, after tree) (paths []string) {
	all := maps.Clone(after)
	maps.Copy(all, before)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		old, was := before[name]
		if next, is := after[name]; was != is || old != next {
			paths = append(paths, name)
		}
	}
	return paths
}

// printRenderedCommit shows the diff of what the nodes get, as far as it fits on a screen or two.
func (d *demo) printRenderedCommit(before tree) {
	log := d.sandbox.Git.Log(renderedBranch)
	// Later commits may say where the rollouts stand.
	if at := slices.IndexFunc(log, func(commit gitserver.LogEntry) bool { return strings.Contains(commit.Subject, ": will ") }); at > 0 {
		log = log[at:]
	}
	if len(log) == 0 {
		return
	}
	fmt.Fprintf(d.out, "commit %.12s\n\n", log[0].Hash)
	for line := range strings.Lines(strings.TrimSpace(log[0].Message)) {
		fmt.Fprintln(d.out, strings.TrimRight("    "+printable(line), " "))
	}
	fmt.Fprintln(d.out)

	after := d.sandbox.Git.Files(log[0].Hash)
	pools := path.Join(d.path, "pools") + "/"
	room, others := maxDiffLines, 0
	var newPools []string
	for _, name := range changedPaths(before, after) {
		pool, inside, _ := strings.Cut(strings.TrimPrefix(name, pools), "/")
		_, existed := before[path.Join(pools, pool, "node.yaml")]
		if inside == "node.yaml" && !existed {
			newPools = append(newPools, pool)
		}
		diff, err := udiff.ToUnified("a/"+name, "b/"+name, before[name], udiff.Lines(before[name], after[name]), 1)
		lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
		if err != nil || !strings.HasPrefix(name, pools) || !existed || inside == "machineconfig.yaml" || len(lines) > min(room, maxFileLines) {
			others++
			continue
		}
		room -= len(lines)
		for _, line := range lines {
			fmt.Fprintln(d.out, printable(line))
		}
	}
	fmt.Fprintf(d.out, "\n... and %d more files.\n", others)
	if newPools != nil {
		fmt.Fprintf(d.out, "Newly recorded pools: %s.\n", strings.Join(newPools, ", "))
	}
}

func (d *demo) printNodes(ctx context.Context) error {
	if err := stage.PrintNodes(ctx, d.out, d.sandbox); err != nil {
		return err
	}
	if undrained := d.sandbox.Daemon.Undrained(); len(undrained) > 0 {
		return fmt.Errorf("%v rebooted without being drained", undrained)
	}
	return nil
}

// readFolders gives each node's files.
func (d *demo) readFolders() (map[string]tree, error) {
	folders := map[string]tree{}
	for _, node := range d.sandbox.NodeNames() {
		files, folder := tree{}, os.DirFS(d.sandbox.Daemon.Dir(node))
		err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			contents, err := fs.ReadFile(folder, name)
			files["/"+name] = string(contents)
			return err
		})
		// A node that is in no pool has no folder.
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		folders[node] = files
	}
	return folders, nil
}

// printFolders shows what has changed on the nodes, once for all that are alike.
func (d *demo) printFolders(before map[string]tree) error {
	after, err := d.readFolders()
	if err != nil {
		return err
	}
	var reports []string
	nodesOf := map[string][]string{}
	for _, node := range d.sandbox.NodeNames() {
		report := ""
		for _, name := range changedPaths(before[node], after[node]) {
			report += fmt.Sprintf("  %s\t%s\n", printable(name), excerpt(before[node], after[node], name))
		}
		if nodesOf[report] == nil {
			reports = append(reports, report)
		}
		nodesOf[report] = append(nodesOf[report], node)
	}
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	for _, report := range reports {
		nodes := strings.Join(nodesOf[report], ", ")
		if report == "" {
			fmt.Fprintf(table, "\nNothing changed in the folders of %s.\n", nodes)
		} else {
			fmt.Fprintf(table, "\nThe folders of %s now hold:\n%s", nodes, report)
		}
	}
	return table.Flush()
}

// excerpt gives the first line of a file that is new and says something.
func excerpt(before, after tree, name string) string {
	contents, exists := after[name]
	if !exists {
		return "(removed)"
	}
	switch name {
	case pullSecretFile:
		return "(a new pull secret)"
	case "/proc/cmdline":
		had := strings.Fields(before[name])
		added := slices.DeleteFunc(strings.Fields(contents), func(argument string) bool { return slices.Contains(had, argument) })
		return printable(cmp.Or(strings.Join(added, " "), "(no new argument)"))
	}
	old := strings.Split(before[name], "\n")
	for line := range strings.SplitSeq(contents, "\n") {
		text := []rune(strings.TrimSpace(printable(line)))
		if len(text) == 0 || text[0] == '#' || text[0] == '[' || slices.Contains(old, line) {
			continue
		}
		if len(text) > maxExcerpt {
			return "..." + string(text[len(text)-maxExcerpt:])
		}
		return string(text)
	}
	return "(no new line but comments)"
}

// printable keeps a user's text from steering the terminal.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, line)
}
