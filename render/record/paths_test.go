package record

import (
	"io/fs"
	"path"
	"strings"
	"testing"
	"unicode"
)

func TestOrdinaryPathsStayAsTheyAre(t *testing.T) {
	for _, name := range []string{
		"/etc/chrony.conf", "/etc/docker/certs.d/registry:5000/ca.crt", "/root/.ssh/config", "/etc/a b/größe~", "/getty@.service",
	} {
		if got := place([]string{name, "/etc/other"})[name]; "/"+got != name {
			t.Errorf("%s is stored as %s", name, got)
		}
	}
}

func FuzzNodePaths(f *testing.F) {
	for _, seed := range [][2]string{
		{"/../../escape", "/a/./b"}, {"/etc/a", "/etc/a/b"}, {"/etc/A", "/etc/a"}, {"/etc/A", "/etc/a/b"}, {"/a//b", "/a/b"},
		{"/.git/config", "/%2Egit/config"}, {"/x/.GitAttributes", "/x/.gitmodules"}, {"/GIT~1/hooks", "/.g\u200cit/x"},
		{`/a\.git\b`, "/a. /b."}, {"/etc/poolsync.yaml", "/a/"}, {"/", "/\x00\n\xff"},
		{"/" + strings.Repeat("é", 300), "/" + strings.Repeat("é", 301)}, {strings.Repeat("/deep", 900), strings.Repeat("/deep", 901)},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = "/"+strings.TrimPrefix(a, "/"), "/"+strings.TrimPrefix(b, "/")
		placed := place([]string{a, b})
		for _, stored := range placed {
			if !fs.ValidPath(stored) || stored == "." || path.Clean(stored) != stored || len(stored) > 1000 {
				t.Fatalf("%q is no path inside the folder", stored)
			}
			for name := range strings.SplitSeq(strings.ToLower(stored), "/") {
				hidden := strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == '\\' })
				if hidden || strings.HasPrefix(name, ".git") || strings.HasPrefix(name, "git~1") || name == markerFile || strings.TrimRight(name, ". ") != name {
					t.Fatalf("%q has the name %q", stored, name)
				}
			}
			if len(path.Base(stored)) > 255 {
				t.Fatalf("%q is too long for a file system", stored)
			}
		}
		x, y := strings.ToLower(placed[a])+"/", strings.ToLower(placed[b])+"/"
		if a != b && (strings.HasPrefix(x, y) || strings.HasPrefix(y, x)) {
			t.Fatalf("%q and %q collide as %q and %q", a, b, placed[a], placed[b])
		}
	})
}
