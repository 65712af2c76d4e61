package nodefile

import (
	"regexp"
	"strings"
)

var quotedNumbers = regexp.MustCompile(`^["'][\d\s]+["']$`)

func readSysctl(f *file) {
	for number, line := range f.lines("#;") {
		key, value, isAssignment := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		// A name alone after a hyphen is kept out of wildcards.
		isExclusion := line[0] == '-' && !strings.ContainsAny(line, " \t")
		switch {
		case !isAssignment && isExclusion:
		case !isAssignment:
			f.refuseLine(number, "no equals sign", "write name = value")
		case strings.ContainsAny(key, " \t") || !strings.ContainsAny(key, "./"):
			f.refuseLine(number, "something else than the name of a sysctl before the equals sign", "write name = value, without sysctl -w")
		case quotedNumbers.MatchString(value):
			f.refuseLine(number, "numbers in quotes, which the kernel refuses", "remove the quotes")
		case isPlaceholder(value):
			f.refuseLine(number, "a placeholder for the value", "fill it in")
		}
	}
}

// Sysctls gives what a file of sysctl.d sets, by dotted name, with single spaces in the values.
func Sysctls(data []byte) map[string]string {
	settings := map[string]string{}
	for _, line := range (&file{data: data}).lines("#;") {
		if key, value, found := strings.Cut(line, "="); found {
			settings[strings.ReplaceAll(strings.Trim(key, "- \t"), "/", ".")] = strings.Join(strings.Fields(value), " ")
		}
	}
	return settings
}
