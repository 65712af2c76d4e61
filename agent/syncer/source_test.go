package syncer

import "testing"

func TestASourceKeepsItsIdentityAcrossSpellings(t *testing.T) {
	id := func(url, path string) string { return (&Source{URL: url, Path: path}).ID() }
	want := id("https://git.example.com/team/nodes.git", "east")
	for _, url := range []string{
		"https://GIT.example.com/team/nodes", "http://git.example.com:3000/team/nodes/",
		"ssh://git@git.example.com:2222/team/nodes.git", "git@git.example.com:team/nodes.git",
	} {
		if id(url, "./east/") != want {
			t.Errorf("%s is another source", url)
		}
	}
	if id("/srv/nodes/.git", ".") != id("file:///srv/nodes", ".") {
		t.Error("a path and its file URL are two sources")
	}
	for _, other := range [][2]string{
		{"https://git.example.com/team/nodes.git", "west"}, {"https://git.example.com/team/other.git", "east"}, {"https://example.com/team/nodes.git", "east"},
	} {
		if id(other[0], other[1]) == want {
			t.Errorf("%v is the same source, so each would prune the other's objects", other)
		}
	}
}
