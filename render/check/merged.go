package check

import (
	"cmp"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

func init() { onPool(checkMergedFiles) }

func checkMergedFiles(c *cluster, pool *render.PoolRender) {
	type entry struct {
		input    *merge.Input
		contents igntypes.Resource
	}
	// Only an entry with gzip or a hash can be broken by a later one.
	fragile := map[string]entry{}
	for _, input := range pool.Inputs {
		if input.Ignition == nil {
			continue
		}
		for _, file := range input.Ignition.Storage.Files {
			later := file.Contents
			earlier, merges := fragile[file.Path]
			if merges {
				blamed := cmp.Or(c.declaration(input), c.declaration(earlier.input))
				pair := file.Path + " is in " + earlier.input.Config.Name + " and then in " + input.Config.Name
				if fault, fix := mergeFault(earlier.contents, later); fault != "" && blamed != nil {
					c.report(decl.CodeMergeBreaksFile, blamed, c.entryField(blamed, file.Path), pair+": "+fault, fix)
				}
			}
			if isCompressed(later) || later.Verification.Hash != nil {
				fragile[file.Path] = entry{input, later}
			} else if merges && earlier.contents.Verification.Hash == nil {
				delete(fragile, file.Path)
			}
		}
	}
}

func isCompressed(contents igntypes.Resource) bool {
	return contents.Compression != nil && *contents.Compression != ""
}

func mergeFault(earlier, later igntypes.Resource) (fault, fix string) {
	if later.Source == nil {
		if isCompressed(earlier) && !isCompressed(later) {
			return "the later entry keeps the compressed source but loses compression: gzip, so the node gets gzip data", "repeat compression: gzip under its contents"
		}
		return "", ""
	}
	if later.Verification.Hash == nil {
		if data, err := ignition.Contents(later); err == nil && wrongHash(earlier.Verification.Hash, data) {
			return "the later contents keep the earlier verification.hash, so a new node fails to boot", "give the later entry its own hash, or remove the earlier one"
		}
	}
	return "", ""
}
