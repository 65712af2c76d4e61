package nodefile

import (
	"slices"
	"strings"
)

var modprobeCommands = wordsOf("alias blacklist install options remove softdep weakdep")

func readModprobe(f *file) {
	continued := false
	for number, line := range f.lines("#") {
		command, rest, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " ")
		switch {
		case continued:
		case !slices.Contains(modprobeCommands, command):
			f.refuseLine(number, "no command that modprobe knows", modprobeCommands.choose(command))
		case command == "blacklist" && strings.Contains(rest, ","):
			f.refuseLine(number, "several modules after one blacklist", "give each a line of its own")
		}
		continued = strings.HasSuffix(line, `\`)
	}
}

func readModulesLoad(f *file) {
	for number, line := range f.lines("#;") {
		if strings.ContainsAny(line, " \t,=") {
			f.refuseLine(number, "more than the name of one module", "give one name to a line, and put options in /etc/modprobe.d")
		}
	}
}
