package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/suggest"
)

const (
	ourPrefix       = "poolsync.io/"
	pruneAnnotation = ourPrefix + "prune"
)

var (
	badAnnotation = define(model.Error, "annotation-invalid", "A `poolsync.io/` key is unknown on this kind, is a label instead of an annotation, or has a bad value.")
	idleIgnore    = define(model.Warning, "ignore-no-effect", "`poolsync.io/ignore` names a code that does not exist, or one of an error.")
	ignoredName   = define(model.Warning, "singleton-name", "An object that the cluster reads under one name only has another.")
)

func init() {
	onObject("", checkOurKeys)
	onObject("", checkIgnore)
	onObject("", checkSingletonName)
}

func checkOurKeys(s *subject) {
	for key := range s.Labels {
		if strings.HasPrefix(key, ourPrefix) {
			s.report(badAnnotation, field{"metadata", "labels", key}, key+" has no effect as a label", "move it to metadata.annotations")
		}
	}
	for key, value := range s.Annotations {
		at := field{"metadata", "annotations", key}
		domain, name, _ := strings.Cut(key, "/")
		switch {
		case key == pruneAnnotation && value != "true" && value != "false":
			s.report(badAnnotation, at, fmt.Sprintf("%s is %.40q, so it is not clear whether the object may be deleted", key, value), `write "false" to keep it`)
		case key == pruneAnnotation || key == model.IgnoreAnnotation:
		case domain+"/" == ourPrefix && s.Kind != model.KindPool: // a pool's policy has its own check
			s.report(badAnnotation, at, key+" is not known on a "+s.Kind+", and would have no effect",
				suggest.Fix(name, []string{"ignore", "prune"}, "rollout policy belongs on the MachineConfigPool"))
		case domain+"/" != ourPrefix && name != "" && suggest.Closest(domain, []string{"poolsync.io", "poolsync"}) != "":
			s.report(badAnnotation, at, key+" would have no effect", "did you mean "+ourPrefix+name+"?")
		}
	}
}

func checkIgnore(s *subject) {
	at := field{"metadata", "annotations", model.IgnoreAnnotation}
	for _, code := range model.IgnoredCodes(s.Annotations[model.IgnoreAnnotation]) {
		i := slices.IndexFunc(catalogue, func(known Code) bool { return known.Code == code })
		if i < 0 {
			var names []string
			for _, known := range catalogue {
				names = append(names, known.Code)
			}
			s.report(idleIgnore, at, fmt.Sprintf("%s names %.60q, which is not a finding code", model.IgnoreAnnotation, code), suggest.Fix(code, names, "remove it"))
		} else if catalogue[i].Severity == model.Error && !slices.Contains(softenedByDefaults, code) {
			s.report(idleIgnore, at, model.IgnoreAnnotation+" names "+code+", but an error cannot be silenced", "remove it")
		}
	}
}

func checkSingletonName(s *subject) {
	kind, _ := model.KindNamed(s.Kind)
	wanted := model.SingletonName
	if s.Kind == model.KindControllerConfig {
		wanted = model.ControllerConfigName
	} else if !kind.Singleton {
		return
	}
	if s.Name != wanted {
		s.report(ignoredName, field{"metadata", "name"}, "only the "+s.Kind+" named "+wanted+" is read, so this one reaches no node", "name it "+wanted)
	}
}
