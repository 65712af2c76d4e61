package nodefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/check/systemd"
)

// daemonSections gives the one section of each daemon's own file.
var daemonSections = map[string]string{
	"journald": "Journal", "system": "Manager", "user": "Manager", "logind": "Login", "coredump": "Coredump",
	"resolved": "Resolve", "timesyncd": "Time", "oomd": "OOM", "pstore": "PStore", "sleep": "Sleep", "journal-upload": "Upload",
}

var journalSettings = wordsOf(`Audit Compress ForwardToConsole ForwardToKMsg ForwardToSocket ForwardToSyslog ForwardToWall LineMax MaxFileSec
	MaxLevelConsole MaxLevelKMsg MaxLevelSocket MaxLevelStore MaxLevelSyslog MaxLevelWall MaxRetentionSec RateLimitBurst RateLimitInterval
	RateLimitIntervalSec ReadKMsg RuntimeKeepFree RuntimeMaxFiles RuntimeMaxFileSize RuntimeMaxUse Seal SplitMode Storage SyncIntervalSec
	SystemKeepFree SystemMaxFiles SystemMaxFileSize SystemMaxUse TTYPath`)

func readSystemdConf(f *file) {
	daemon, _, _ := strings.Cut(strings.TrimPrefix(f.path, "/etc/systemd/"), ".")
	section := daemonSections[daemon]
	if section == "" {
		return
	}
	for _, setting := range systemd.Parse(string(f.data)) {
		switch {
		case f.hasEnough() || strings.HasPrefix(setting.Section, "X-"):
		case setting.Section != section:
			f.refuse("has settings outside ["+section+"]", "put the line ["+section+"] above them")
			return
		case setting.Stray:
			f.refuseLine(setting.Line, "no equals sign", "write Name=value")
		case daemon == "journald" && setting.Key != "" && !slices.Contains(journalSettings, setting.Key):
			f.refuse(fmt.Sprintf("has %.40s, which journald does not know", setting.Key), decl.SuggestFix(setting.Key, journalSettings, "remove it"))
		}
	}
}
