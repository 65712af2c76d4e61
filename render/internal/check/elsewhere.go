package check

import "github.com/poolsync/poolsync/render/internal/model"

var inputLimit = define(model.Error, "input-limit", "The input is past a limit of size, number or nesting.")

// softenedByDefaults are errors that are only warnings while the cluster's pools are not known.
var softenedByDefaults = []string{"policy-after-unknown"}

// The codes of findings that other packages make. A test holds this list to their source.
func init() {
	const failure, warning, note = model.Error, model.Warning, model.Note

	// The loader.
	define(failure, "syntax", "A file that may hold one of our objects is not valid YAML or JSON.")
	define(failure, "duplicate-key", "A mapping has one key twice, often for want of `---` between two objects.")
	define(failure, "duplicate-object", "Two objects have the same kind and name.")
	define(failure, "unreadable", "A path is missing, leads out of the repository, or is encrypted, in Git LFS or not text.")
	define(failure, "unknown-type", "An `apiVersion` or `kind` is missing or a slip of one of ours.")
	define(failure, "missing-name", "An object has no `metadata.name`.")
	define(failure, "helm-chart", "The input is, holds or inflates a Helm chart.")
	define(failure, "unexpanded-template", "A file is a template that has not been expanded.")
	define(failure, "rendered-input", "The directory is the output of a render.")
	define(failure, "kustomize", "A kustomization is not valid, or cannot be built.")
	define(failure, "remote-base", "A kustomization names a remote address.")
	define(failure, "butane-invalid", "A Butane file has an unknown key, or lacks or repeats something.")
	define(failure, "butane-unsupported", "A Butane file uses a variant, version or section that does not work on running nodes.")
	define(failure, "butane-local", "A local file or tree of a Butane file cannot be read.")
	define(warning, "butane-stale", "A built MachineConfig differs from its Butane source.")
	define(warning, "idle-patch", "The target of a kustomize patch matches no object.")
	define(warning, "patch-replaces-list", "A strategic-merge patch replaces a whole list, and drops entries.")
	define(warning, "kustomization-not-built", "A kustomization lies below a directory that has none. A note if it only lists files.")
	define(warning, "nested-object", "An object of ours is nested in a document that is neither an object nor a list.")
	define(warning, "nothing-declared", "The input holds no object of our kinds.")
	define(warning, "selector-null-value", "A label in a selector has no value, so the API server drops it.")
	define(note, "butane-not-compared", "A built MachineConfig counts, and its Butane source cannot be built here to compare.")
	define(note, "file-skipped", "A file does not parse, and names none of our kinds.")
	define(note, "template-skipped", "A template file that names our kinds is not read.")
	define(note, "rendered-skipped", "A rendered MachineConfig in an export is skipped.")
	define(note, "other-route", "An object of another kind changes nodes in a way that poolsync does not render.")

	// Rollout policy.
	define(failure, "policy-unknown-key", "A pool has an unknown `poolsync.io/` annotation.")
	define(failure, "policy-invalid", "A pool's rollout policy or `maxUnavailable` has a bad value.")
	define(failure, "policy-after-cycle", "Pools wait for each other through `poolsync.io/after`.")
	define(failure, "policy-after-unknown", "`poolsync.io/after` names no pool. A warning with default facts.")
	define(warning, "policy-window-short", "A window is too short for one node.")
	define(warning, "policy-window-days", "A window sets both the day of the month and the weekday, and opens on either.")
	define(warning, "policy-no-effect", "Canary, soak or rollback is set on a pool with `driver: stock`.")
}
