// Package bigrepo writes a large Git repository for benchmarks, in seconds and
// without the git program. The same options give the same commits.
package bigrepo

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Options size the repository.
type Options struct {
	// Files is how many files of filler there are, at Path(0) and on.
	Files int
	// Commits is the length of the history. Each after the first changes one file.
	Commits int
	// Extra holds further files by slash path, such as declarations. They never change.
	Extra map[string]string
}

// Standard is the size that the published figures are for.
var Standard = Options{Files: 50_000, Commits: 10_000}

// Path names a file of filler: 50 to a service, and 20 services to a team.
func Path(number int) string {
	return fmt.Sprintf("apps/team-%02d/service-%02d/config-%02d.yaml", number/1000, number/50%20, number%50)
}

// Generate writes a bare repository into dir, with the branch main and one
// pack, and returns the last commit. Package gitserver can serve it.
func Generate(dir string, options Options) (string, error) {
	if options.Files < 1 || options.Commits < 1 {
		return "", errors.New("a repository needs at least one file and one commit")
	}
	repository, err := git.PlainInitWithOptions(dir, &git.PlainInitOptions{Bare: true, InitOptions: git.InitOptions{DefaultBranch: plumbing.Main}})
	if err != nil {
		return "", err
	}
	pack, root := newPack(), &node{}
	for number := range options.Files {
		root.set(Path(number), pack.add(plumbing.BlobObject, filler(number, 0)))
	}
	for _, path := range slices.Sorted(maps.Keys(options.Extra)) {
		root.set(path, pack.add(plumbing.BlobObject, []byte(options.Extra[path])))
	}
	var head plumbing.Hash
	for revision := range options.Commits {
		if revision > 0 {
			number := revision * 7919 % options.Files // a prime, to spread the changes
			root.set(Path(number), pack.add(plumbing.BlobObject, filler(number, revision)))
		}
		head = pack.add(plumbing.CommitObject, commit(root.write(pack), head, revision))
	}
	if err := pack.save(dir); err != nil {
		return "", err
	}
	return head.String(), repository.Storer.SetReference(plumbing.NewHashReference(plumbing.Main, head))
}

func filler(number, revision int) []byte {
	text := fmt.Appendf(nil, "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: config-%d\ndata:\n  revision: \"%d\"\n", number, revision)
	for key := range 12 {
		text = fmt.Appendf(text, "  setting-%d: value-%x\n", key, (number+1)*(key+3)*40503)
	}
	return text
}

func commit(tree, parent plumbing.Hash, revision int) []byte {
	text := fmt.Appendf(nil, "tree %s\n", tree)
	if !parent.IsZero() {
		text = fmt.Appendf(text, "parent %s\n", parent)
	}
	when := time.Date(2020, time.January, 1, revision, 0, 0, 0, time.UTC).Unix()
	return fmt.Appendf(text, "author admin <admin@example.test> %[1]d +0000\ncommitter admin <admin@example.test> %[1]d +0000\n\nChange %[2]d\n", when, revision)
}

// node is a file, or a folder whose hash is zero until it is written.
type node struct {
	hash     plumbing.Hash
	children map[string]*node
}

func (n *node) set(path string, blob plumbing.Hash) {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	n.hash = plumbing.ZeroHash
	name, rest, nested := strings.Cut(path, "/")
	if n.children[name] == nil {
		n.children[name] = &node{}
	}
	if nested {
		n.children[name].set(rest, blob)
	} else {
		n.children[name].hash = blob
	}
}

func (n *node) write(to *pack) plumbing.Hash {
	if !n.hash.IsZero() {
		return n.hash
	}
	entries := make([]object.TreeEntry, 0, len(n.children))
	for name, child := range n.children {
		mode := filemode.Regular
		if child.children != nil {
			mode = filemode.Dir
		}
		entries = append(entries, object.TreeEntry{Name: name, Mode: mode})
	}
	sort.Sort(object.TreeEntrySorter(entries))
	var tree []byte
	for _, entry := range entries {
		hash := n.children[entry.Name].write(to)
		tree = append(fmt.Appendf(tree, "%o %s\x00", uint32(entry.Mode), entry.Name), hash[:]...)
	}
	n.hash = to.add(plumbing.TreeObject, tree)
	return n.hash
}
