package systemd

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"
)

//go:embed settings.txt
var settingsText string

// valueKind is what a setting takes, as far as it is checked.
type valueKind byte

const (
	anyValue valueKind = iota
	yesOrNo
	timeSpan
)

type knownSetting struct {
	sections []string
	kind     valueKind
}

var knownSettings = sync.OnceValue(func() map[string]knownSetting {
	known := map[string]knownSetting{}
	var sections []string
	for line := range strings.Lines(settingsText) {
		switch line[0] {
		case '#':
		case '[':
			sections = strings.Fields(strings.Trim(line, "[]\n"))
		default:
			for word := range strings.FieldsSeq(line) {
				kind := map[byte]valueKind{'?': yesOrNo, '~': timeSpan}[word[len(word)-1]]
				known[strings.TrimRight(word, "?~")] = knownSetting{sections, kind}
			}
		}
	}
	return known
})

var settingNames = sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(knownSettings())) })
