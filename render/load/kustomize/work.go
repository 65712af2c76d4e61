package kustomize

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/load/source"
)

// The library cannot be interrupted, so its work is bounded beforehand.
const (
	maxLayers  = 1000
	maxObjects = 200_000
	// maxSteps counts patches, replacements and plugins.
	maxSteps = 2000
	// maxComparisons is about half a minute. Every step compares each object
	// with each other one, and handling an object costs as much as 300 of those.
	maxComparisons     = 25_000_000
	comparisonsPerItem = 300
	// maxGrowth is how many times over replacements may copy their own output.
	maxGrowth = 1024
)

// work counts what a build will cost, repeats included.
type work struct {
	layers, steps, objects, bytes int
	// instructionBytes is the size of what may be copied into every object.
	instructionBytes int
	replacements     []types.Replacement
	exhausted        bool
}

func (s *scan) within(ok bool, at reference, message, fix string) bool {
	if !ok && !s.exhausted {
		s.exhausted = true
		s.report(at, decl.Error, decl.CodeInputLimit, message, fix)
	}
	return !s.exhausted
}

func (s *scan) countLayer(from reference) bool {
	s.layers++
	return s.within(s.layers <= maxLayers, from, "the build takes in kustomizations more than 1,000 times", "look for bases that list the same base many times over")
}

func (s *scan) countResources(resources []*Resource, from reference) bool {
	size := 0
	for _, resource := range resources {
		size += len(resource.JSON)
	}
	s.objects += len(resources)
	return s.countBytes(size, from) &&
		s.within(s.objects <= maxObjects, from, "there are more objects than the limit of 200,000", "give each cluster a kustomization of its own")
}

func (s *scan) countBytes(size int, from reference) bool {
	s.bytes += size
	return s.within(s.bytes <= source.MaxTreeSize, from, source.ErrTreeTooLarge.Error(), "")
}

func (s *scan) withinWidth(value any, at reference) bool {
	return s.within(!document.TooWide(value), at, document.TooWideMessage, "split it")
}

// withinSteps bounds our own matching of patches to objects, and of replacements to each other.
func (s *scan) withinSteps(root *layer) bool {
	steps := s.steps + len(s.patches) + len(s.replacements)
	return s.within(steps <= maxSteps && len(s.patches)*s.objects <= maxComparisons/10 && len(s.replacements)*s.instructionBytes <= 5*maxComparisons,
		root.at(), "the build has too many patches and replacements", "commit the output of kustomize build")
}

func (s *scan) withinWork(root *layer, objects int) bool {
	const fix = "aim patches at objects by name, and keep labels, prefixes and replacements away from large sets; or commit the output of kustomize build"
	steps := s.layers + s.steps + len(s.patches) + len(s.replacements)
	return s.within(steps*objects*(objects+comparisonsPerItem) <= maxComparisons, root.at(), "kustomize would need too long to take this many objects through this many layers and patches", fix) &&
		s.within(s.instructionBytes*objects <= source.MaxTreeSize, root.at(), "the patches could grow the objects past the limit of 512 MiB", fix) &&
		s.within(growth(s.replacements) <= maxGrowth, root.at("replacements"), "the replacements copy their own results, which can double an object at each step", "take each replacement's source from a field that none writes to")
}

// growth bounds the factor by which replacements enlarge a value. Only writing
// into a part of some source can make that source grow.
func growth(replacements []types.Replacement) int {
	factor := 1
	for _, replacement := range replacements {
		copies := 1
		for _, target := range replacement.Targets {
			if target == nil {
				continue
			}
			for _, field := range target.FieldPaths {
				if slices.ContainsFunc(replacements, func(other types.Replacement) bool { return feeds(target, field, other.Source) }) {
					copies++
				}
			}
		}
		factor *= copies
		if factor > maxGrowth {
			break
		}
	}
	return factor
}

func feeds(target *types.TargetSelector, field string, from *types.SourceSelector) bool {
	if from == nil {
		return false
	}
	writesOtherKind := target.Select != nil && isWord(target.Select.Kind) && !strings.Contains(target.Select.Kind, from.Kind)
	if writesOtherKind {
		return false
	}
	written, read := strings.Split(field, "."), strings.Split(cmp.Or(from.FieldPath, types.DefaultReplacementFieldPath), ".")
	spliced := target.Options != nil && target.Options.Delimiter != ""
	replacesWhole := len(written) == len(read) && !spliced
	if len(written) < len(read) || replacesWhole {
		return false
	}
	for i, step := range read {
		// Indexes, wildcards and [key=value] may name one item in different ways.
		if step != written[i] && isWord(step) && isWord(written[i]) {
			return false
		}
	}
	return true
}

func isWord(step string) bool {
	return step != "" && !strings.ContainsAny(step, `*[]()|\.+?`) && (step[0] < '0' || step[0] > '9')
}
