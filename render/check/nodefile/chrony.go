package nodefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// The directives of chrony 4, with the retired ones that it still lets pass.
var (
	chronyDirectives = wordsOf(`acquisitionport authselectmode bindacqaddress bindacqdevice bindaddress bindcmdaddress bindcmddevice binddevice
		broadcast clientloglimit clockprecision cmdport combinelimit confdir corrtimeratio driftfile dscp dumpdir fallbackdrift hwclockfile
		hwtimestamp hwtstimeout include initstepslew keyfile leapseclist leapsecmode leapsectz logbanner logchange logdir mailonchange makestep
		maxchange maxclockerror maxdistance maxdrift maxjitter maxntsconnections maxsamples maxslewrate maxupdateskew minsamples minsources
		nocerttimecheck ntpsigndsocket ntsaeads ntscachedir ntsdumpdir ntsntpserver ntsport ntsprocesses ntsrefresh ntsrotate ntsservercert
		ntsserverkey ntstrustedcerts opencommands peer pidfile pool port ptpdomain ptpport refclock refresh reselectdist rtcautotrim rtcdevice
		rtcfile sched_priority server smoothtime sourcedir stratumweight tempcomp user`)
	// These need no argument.
	chronySwitches = wordsOf(`allow cmdallow cmddeny cmdratelimit deny dumponexit local lock_all log manual noclientlog nosystemcert ntsratelimit
		ratelimit rtconutc rtcsync commandkey generatecommandkey linux_freq_scale linux_hz`)

	sourceFlags   = wordsOf("auto_offline burst copy iburst ipv4 ipv6 noselect nts offline prefer require trust xleave")
	sourceOptions = wordsOf(`asymmetry certset extfield filter key maxdelay maxdelaydevratio maxdelayquant maxdelayratio maxpoll maxsamples
		maxsources maxunreach mindelay minpoll minsamples minstratum ntsport offset polltarget port presend version`)
)

func readChrony(f *file) {
	for number, line := range f.lines("#!;%") {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		directive, arguments := strings.ToLower(fields[0]), fields[1:]
		switch {
		case directive == "rtcsync" && len(arguments) > 0, directive == "driftfile" && len(arguments) > 1, directive == "makestep" && len(arguments) != 2:
			f.refuseLine(number, directive+" with the wrong number of arguments", "see chrony.conf(5); a comment needs a line of its own")
		case chronySwitches.hasInAnyCase(directive):
		case !chronyDirectives.hasInAnyCase(directive):
			f.refuseLine(number, "a directive that chrony does not know",
				decl.SuggestFix(directive, slices.Concat(chronyDirectives, chronySwitches), "remove it; restrict, tinker and fudge are those of ntpd"))
		case len(arguments) == 0:
			f.refuseLine(number, directive+" without its argument", "add it")
		case directive == "server" || directive == "pool" || directive == "peer":
			f.readTimeSource(number, arguments[0], arguments[1:])
		}
	}
}

func (f *file) readTimeSource(number int, host string, options []string) {
	if isPlaceholder(host) {
		f.report(decl.CodePlaceholder, fmt.Sprintf("has, at its line %d, a placeholder for the time server, which never resolves", number), "give the server's name or address")
		return
	}
	for i := 0; i < len(options); i++ {
		switch {
		case sourceFlags.hasInAnyCase(options[i]):
		case sourceOptions.hasInAnyCase(options[i]) && i+1 < len(options):
			i++
		default:
			f.refuseLine(number, "a time source with an option that is unknown or lacks its value",
				decl.SuggestFix(options[i], sourceFlags, "give each server, and each comment, a line of its own"))
			return
		}
	}
}
