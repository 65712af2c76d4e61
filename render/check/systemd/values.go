package systemd

import (
	"regexp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

var (
	choices = map[string][]string{
		"Service.Type":     strings.Fields("simple exec forking oneshot dbus notify notify-reload idle"),
		"Service.Restart":  strings.Fields("no always on-success on-failure on-abnormal on-abort on-watchdog"),
		"Service.KillMode": strings.Fields("control-group mixed process none"),
	}
	yes            = strings.Fields("1 yes y true t on")
	no             = strings.Fields("0 no n false f off")
	dependencyKeys = strings.Fields("After Before Requires Requisite Wants BindsTo PartOf Upholds Conflicts OnFailure OnSuccess")

	unitName = regexp.MustCompile(`^[\w:.\\%-]+(@[\w:.\\%@-]*)?\.(service|socket|target|device|mount|automount|swap|timer|path|slice|scope)$`)
	span     = regexp.MustCompile(`^(infinity|(\+?[\d.]+\s*(usec|us|µs|μs|msec|ms|seconds?|sec|s|minutes?|min|months?|M|m|hours?|hr|h|days?|d|weeks?|w|years?|y)?\s*)+)$`)
	variable = regexp.MustCompile(`^[A-Za-z_%][\w%]*=`)
)

func isNo(value string) bool { return slices.Contains(no, strings.ToLower(value)) }

// isUnitName lets pass what a specifier may complete.
func isUnitName(name string) bool {
	endsInSpecifier := len(name) > 1 && name[len(name)-2] == '%'
	return endsInSpecifier || unitName.MatchString(name)
}

// judgeValue says what is wrong with the value of a setting that systemd knows.
func judgeValue(setting Setting, kind valueKind) lineFault {
	key, value := setting.Key, setting.Value
	unusable := func(fix string) lineFault {
		if strings.Contains(value, " #") {
			fix = "give a comment a line of its own"
		}
		return lineFault{fault: "systemd ignores " + key + ", since it does not take that value", fix: fix}
	}
	allowed := choices[setting.Section+"."+key]
	switch {
	case allowed != nil && !slices.Contains(allowed, value):
		return unusable(decl.SuggestFix(value, allowed, "use one of "+strings.Join(allowed, ", ")))
	case kind == yesOrNo && !slices.Contains(yes, strings.ToLower(value)) && !isNo(value):
		return unusable("write yes or no")
	case kind == timeSpan && !span.MatchString(value):
		return unusable("write a span such as 90s, 5min or 1h")
	case key == "OnCalendar":
		if fix := mendCalendar(value); fix != "" {
			return unusable(fix)
		}
	case key == "Environment":
		return judgeEnvironment(value)
	case slices.Contains(commandKeys, key):
		return judgeCommand(key, value)
	case slices.Contains(dependencyKeys, key):
		for name := range strings.FieldsSeq(value) {
			if !isUnitName(name) {
				return lineFault{fault: "systemd drops an entry of " + key + " that is not the name of a unit", fix: wholeNames}
			}
		}
	}
	return lineFault{}
}

const wholeNames = "give whole names, such as kubelet.service, with spaces and no commas between them"

func judgeEnvironment(value string) lineFault {
	if hasUnknownSpecifier(value) {
		return lineFault{fault: "systemd drops an entry of Environment in which % starts no specifier", fix: "write %% for a percent sign"}
	}
	words, _ := splitWords(value)
	for _, w := range words {
		if !variable.MatchString(w.text) {
			return lineFault{fault: "systemd drops a part of Environment that is not NAME=value", fix: `put an entry that has spaces in quotes: "NAME=a b"`}
		}
	}
	return lineFault{}
}
