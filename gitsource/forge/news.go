package forge

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// news is what a delivery says. Its zero value is an event that moves no ref.
type news struct {
	pushed bool
	// changes is empty if the body does not say which refs moved.
	changes []refChange
}

type refChange struct {
	ref     string // the full name
	deleted bool
}

// pushOf is the news of a push of one ref to the given commit.
func pushOf(ref, commit string) news {
	return news{pushed: true, changes: []refChange{{ref, isNull(commit)}}}
}

// isNull reports whether a commit is the row of zeros that stands for none.
func isNull(commit string) bool { return commit != "" && strings.Trim(commit, "0") == "" }

func (n news) worthAFetch(ourBranch string) bool {
	// We never delete our branch, so that is somebody else's doing.
	foreign := func(c refChange) bool { return ourBranch == "" || c.ref != "refs/heads/"+ourBranch || c.deleted }
	return n.pushed && (len(n.changes) == 0 || slices.ContainsFunc(n.changes, foreign))
}

// leadingStrings returns the string members of a JSON object, as far as the body goes.
func leadingStrings(body []byte) map[string]string {
	members := map[string]string{}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return members
	}
	for decoder.More() {
		token, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			break
		}
		var text string
		if name, ok := token.(string); ok && value[0] == '"' && json.Unmarshal(value, &text) == nil {
			members[name] = text
		}
	}
	return members
}
