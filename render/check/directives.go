package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/poolsync/poolsync/internal/decl"
)

// directiveSections gives the one section of each common systemd setting, or ""
// if several take it. It is not complete, so a setting that it lacks is
// reported only if it is a slip of one that it has.
var directiveSections = func() map[string]string {
	sections := map[string]string{}
	for section, names := range map[string]string{
		"Unit": `Description Documentation Wants Requires Requisite BindsTo BindTo PartOf Upholds Conflicts Before After OnFailure OnSuccess
			DefaultDependencies RequiresMountsFor ConditionPathExists ConditionPathExistsGlob ConditionFirstBoot ConditionKernelCommandLine
			ConditionPathIsDirectory ConditionFileNotEmpty ConditionVirtualization AssertPathExists`,
		"Install": `WantedBy RequiredBy UpheldBy Alias Also DefaultInstance`,
		"Service": `ExecStart ExecReload ExecCondition RemainAfterExit Restart RestartSec TimeoutStartSec TimeoutStopSec SuccessExitStatus PIDFile`,
		"Timer":   `OnCalendar OnBootSec OnStartupSec OnActiveSec OnUnitActiveSec OnUnitInactiveSec Persistent RandomizedDelaySec`,
		"": `Type ExecStartPre ExecStartPost ExecStop ExecStopPre ExecStopPost Environment EnvironmentFile WorkingDirectory Group TimeoutSec
			StandardOutput StandardError StandardInput KillMode Options Where What CPUAffinity MemoryMax MemoryMin MemoryHigh LimitNOFILE`,
	} {
		for _, name := range strings.Fields(names) {
			sections[name] = section
		}
	}
	return sections
}()

func misspeltDirective(key string) string {
	meant := decl.ClosestWord(key, slices.Collect(maps.Keys(directiveSections)))
	lowerKey, lowerMeant := []byte(strings.ToLower(key)), []byte(strings.ToLower(meant))
	if len(key) > 5 && levenshtein.ComputeDistance(string(lowerKey), string(lowerMeant)) == 1 {
		return meant
	}
	// The same letters, in another case or order.
	slices.Sort(lowerKey)
	slices.Sort(lowerMeant)
	if slices.Equal(lowerKey, lowerMeant) {
		return meant
	}
	return ""
}
