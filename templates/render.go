package templates

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/mco"
)

// Data is what templates see as dot.
type Data struct {
	*mcfgv1.ControllerConfigSpec
	// PullSecret is the compact docker config JSON. It hides the spec's field.
	PullSecret      string
	TLSMinVersion   string
	TLSCipherSuites []string
	// Release chooses the overlays. The embedded tree also takes its defaults from it.
	Release *mco.Release
}

// dot adds to the data what is the same for every cluster.
type dot struct {
	Data
	Constants map[string]string
}

var constants = map[string]string{"APIServerURLFile": "/etc/kubernetes/apiserver-url.env"}

// Config is the content of one base MachineConfig.
type Config struct {
	Name string
	// Ignition shares its entries with other renders, and must not be changed.
	Ignition   *igntypes.Config
	Extensions []string
}

// Roles lists the roles that get base configs on a cluster, sorted.
func (t *Tree) Roles(data Data) []string {
	hasArbiter := data.Release.Base.HasArbiter && topology(data.ControllerConfigSpec) == configv1.HighlyAvailableArbiterMode
	return slices.DeleteFunc(slices.Clone(t.roles), func(role string) bool {
		return role == mco.ArbiterPool && !hasArbiter
	})
}

// Render gives the base configs of a role or pool, sorted by name. It fails with
// ErrNoPlatform, or with an *Error for each faulty template, joined.
func (t *Tree) Render(role string, data Data) ([]Config, error) {
	overlays, err := overlaysFor(data.ControllerConfigSpec, data.Release.Base)
	if err != nil {
		return nil, err
	}
	roleDir := data.Release.BaseRole(role)
	var configs []Config
	var failures []error
	for i, name := range t.configs[roleDir] {
		dirs := []string{path.Join(roleDir, name)}
		if i == 0 {
			dirs = slices.Insert(dirs, 0, commonDir)
		}
		r := &rendering{tree: t, dirs: dirs, overlays: overlays, dot: dot{data, constants}}
		configs = append(configs, r.config(name))
		failures = append(failures, r.failures...)
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	return configs, nil
}

// rendering makes one config, and goes on after a fault to find the others.
type rendering struct {
	tree           *Tree
	dirs, overlays []string
	dot            dot
	failures       []error
}

type output struct {
	source *source
	text   string
}

func (r *rendering) config(name string) Config {
	ignition := &igntypes.Config{Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()}}
	ignition.Storage.Files = fold(decodeAll(r, filesKind, decodeFile), mergeFiles)
	for i, file := range ignition.Storage.Files {
		// A template counts as spec 3.0, which has no setuid, setgid or sticky bit.
		if file.Mode != nil && r.dot.Release.Merge.ClearsSpecialBits {
			ignition.Storage.Files[i].Mode = new(*file.Mode &^ 0o7000)
		}
	}
	ignition.Systemd.Units = fold(decodeAll(r, unitsKind, decodeUnit), mergeUnits)
	if len(r.failures) == 0 && len(ignition.Storage.Files)+len(ignition.Systemd.Units) == 0 {
		r.failures = append(r.failures, &Error{Path: r.dirs[len(r.dirs)-1], Reason: "the directory yields no file and no unit"})
	}
	config := Config{Name: name, Ignition: ignition}
	if r.dot.Release.Base.HasTwoNode {
		config.Extensions = slices.Sorted(maps.Keys(r.outputs(extensionsKind)))
	}
	return config
}

// outputs executes the templates of one kind, and keeps for each file name
// the output of the last overlay that has any.
func (r *rendering) outputs(kind string) map[string]output {
	outputs := map[string]output{}
	for _, dir := range r.dirs {
		for _, overlay := range r.overlays {
			for _, source := range r.tree.sources[path.Join(dir, overlay, kind)] {
				key := path.Base(source.path)
				if source.text == "" {
					delete(outputs, key)
					continue
				}
				text, err := source.execute(r.dot)
				if err != nil {
					r.failures = append(r.failures, err)
				} else if !isBlank(text) {
					outputs[key] = output{source, text}
				}
			}
		}
	}
	return outputs
}

func decodeAll[T any](r *rendering, kind string, decode func(text string) (T, error)) []T {
	outputs := r.outputs(kind)
	var entries []T
	for _, key := range slices.Sorted(maps.Keys(outputs)) {
		entry, err := decodeOutput(outputs[key], decode)
		if err != nil {
			r.failures = append(r.failures, err)
			continue
		}
		entries = append(entries, entry)
	}
	return entries
}

// fold merges entries of one path or name into the first of them. That is what
// Ignition's merge does with the whole list, at a cost that grows with its square.
func fold[T interface{ Key() string }](entries []T, merge func(earlier, later T) T) []T {
	var folded []T
	position := map[string]int{}
	for _, entry := range entries {
		if at, seen := position[entry.Key()]; seen {
			folded[at] = merge(folded[at], entry)
			continue
		}
		position[entry.Key()] = len(folded)
		folded = append(folded, entry)
	}
	return folded
}

func mergeFiles(earlier, later igntypes.File) igntypes.File {
	alone := func(file igntypes.File) igntypes.Config {
		return igntypes.Config{Storage: igntypes.Storage{Files: []igntypes.File{file}}}
	}
	return v3_5.Merge(alone(earlier), alone(later)).Storage.Files[0]
}

func mergeUnits(earlier, later igntypes.Unit) igntypes.Unit {
	alone := func(unit igntypes.Unit) igntypes.Config {
		return igntypes.Config{Systemd: igntypes.Systemd{Units: []igntypes.Unit{unit}}}
	}
	return v3_5.Merge(alone(earlier), alone(later)).Systemd.Units[0]
}
