package kustomize

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/poolsync/poolsync/internal/decl"
)

// The library's time grows with the square of the objects in a kustomization, and it spends a while
// on each kustomization however small. So it is given only the objects that it might change and that
// matter, and only the kustomizations that do something.

// member is a resource in one place of a build.
type member struct {
	*Resource
	// unsteady is the error to give if it ends up as one of our objects.
	unsteady *decl.Finding
	staged   bool
	// feedsTemplate says that it matters in this build, since a template may read it.
	feedsTemplate bool
	// renamed says that a patch may know it by another name.
	renamed bool
}

// scope gives the members that a layer's patches and transformers reach.
func (s *scan) scope(l *layer) []*member {
	var members []*member
	for _, list := range s.lists[l.firstList:l.endList] {
		members = append(members, list.members...)
	}
	return members
}

// choose marks the members that the library must see.
func (s *scan) choose() bool {
	hasTemplate := slices.ContainsFunc(s.lists, func(list *list) bool {
		return slices.ContainsFunc(list.members, func(m *member) bool { return m.HasTemplate })
	})
	for _, list := range s.lists {
		for _, m := range list.members {
			m.feedsTemplate = hasTemplate && m.TemplateInput
			m.staged = s.stagesAll || bytes.Contains(m.JSON, []byte(konfig.IgnoredByKustomizeAnnotation))
		}
	}
	for _, l := range s.layers {
		if l.onlyLists() {
			continue
		}
		members := s.scope(l)
		if !s.countMatching(l, len(members)) {
			return false
		}
		renames := l.k.NamePrefix+l.k.NameSuffix != "" || l.plugins > 0 || len(l.replacements) > 0
		for _, m := range members {
			m.renamed = m.renamed || renames
			for _, p := range l.patches {
				if p.mayReach(m) {
					m.staged = true
					s.added += p.size
				}
			}
			m.staged = m.staged || l.changes(m) || l.reads(m)
		}
		l.passOnUnsteady(members, s.unsteadyGenerator)
	}
	return true
}

// transformsAll reports whether a layer has more than patches that can change an object of any kind.
func (l *layer) transformsAll() bool {
	k := l.k
	return k.NamePrefix+k.NameSuffix != "" || len(k.Labels)+len(k.CommonAnnotations)+len(k.BuildMetadata)+len(l.replacements)+l.plugins > 0
}

// changes reports whether a layer's transformers may change an object that matters.
func (l *layer) changes(m *member) bool {
	if !m.Matters && !m.feedsTemplate {
		return false
	}
	return l.transformsAll() || (l.k.Namespace != "" && decl.MayHaveNamespace(m.APIVersion, m.Kind))
}

// reads reports whether a layer may need an object: to copy from it, or because the build fails without it.
func (l *layer) reads(m *member) bool {
	mayBeMergedInto := l.generates() && (m.Kind == "ConfigMap" || m.Kind == "Secret")
	return l.needsAll || mayBeMergedInto || slices.ContainsFunc(l.replacements, func(r types.Replacement) bool { return mayBeSource(r, m) })
}

func (l *layer) generates() bool { return len(l.k.ConfigMapGenerator)+len(l.k.SecretGenerator) > 0 }

func mayBeSource(replacement types.Replacement, m *member) bool {
	from := replacement.Source
	if from == nil || (from.Kind != "" && from.Kind != m.Kind) {
		return false
	}
	return from.Name == "" || from.Name == m.Name || m.renamed
}

// passOnUnsteady follows what can change by itself into the objects that a layer puts it in.
func (l *layer) passOnUnsteady(members []*member, generator *decl.Finding) {
	for _, m := range members {
		if m.unsteady == nil && l.changes(m) {
			m.unsteady = l.unsteady
		}
	}
	for _, replacement := range l.replacements {
		unsteady := unsteadySource(replacement, members, generator)
		if unsteady == nil {
			continue
		}
		for _, m := range members {
			if m.unsteady == nil && slices.ContainsFunc(replacement.Targets, func(target *types.TargetSelector) bool { return maySelect(target, m) }) {
				m.unsteady = unsteady
			}
		}
	}
}

func unsteadySource(replacement types.Replacement, members []*member, generator *decl.Finding) *decl.Finding {
	from := replacement.Source
	if from == nil {
		return nil
	}
	for _, m := range members {
		if m.unsteady != nil && mayBeSource(replacement, m) && isNamedLike(from.Name, m.Name) {
			return m.unsteady
		}
	}
	if slices.Contains([]string{"", "ConfigMap", "Secret"}, from.Kind) {
		return generator
	}
	return nil
}

// isNamedLike allows for prefixes and suffixes.
func isNamedLike(wanted, name string) bool {
	return wanted == "" || strings.Contains(wanted, name)
}

func maySelect(target *types.TargetSelector, m *member) bool {
	return target != nil && target.Select != nil && (!isWord(target.Select.Kind) || target.Select.Kind == m.Kind)
}

// onlyLists reports whether a layer does nothing to what it lists.
func (l *layer) onlyLists() bool { return l.isPlain && len(l.components) == 0 }

// isNeeded reports whether a layer holds anything for the library to do, or to refuse.
func (l *layer) isNeeded() bool {
	k := l.k
	configures := len(k.Configurations)+len(k.Crds)+len(k.OpenAPI)+len(k.Vars) > 0 //nolint:staticcheck // users still write vars
	if configures || l.generates() || l.needsAll || len(l.patches)+len(l.replacements)+l.plugins > 0 {
		return true
	}
	return slices.ContainsFunc(l.components, (*layer).isNeeded) || slices.ContainsFunc(l.lists, func(list *list) bool {
		if list.base != nil {
			return list.base.isNeeded()
		}
		return slices.ContainsFunc(list.members, func(m *member) bool { return m.staged })
	})
}

// write puts a kustomization on the stage, with all that it lists.
func (s *scan) write(l *layer) bool {
	l.k.Resources, l.k.Components = nil, nil
	if !s.writeLists(l, l) {
		return false
	}
	for _, component := range l.components {
		if !s.write(component) {
			return false
		}
		l.k.Components = append(l.k.Components, ".."+component.staged)
	}
	s.stage.files[path.Join(l.staged, FileNames[0])] = encode(l.k)
	return s.countWork(l)
}

// writeLists adds what one layer lists to the resources of another.
func (s *scan) writeLists(from, into *layer) bool {
	for _, list := range from.lists {
		written := true
		switch base := list.base; {
		case base == nil:
			written = s.writeMembers(list, into)
		case base.onlyLists():
			written = s.writeLists(base, into)
		case base.isNeeded():
			written = s.write(base)
			into.k.Resources = append(into.k.Resources, ".."+base.staged)
		}
		if !written {
			return false
		}
	}
	return true
}

func (s *scan) writeMembers(list *list, into *layer) bool {
	var documents []any
	for _, m := range list.members {
		if !m.staged {
			continue
		}
		value := decode(m.JSON)
		if !s.withinWidth(value, list.from) {
			return false
		}
		annotate(value, sourceMark, strconv.Itoa(len(s.staged)))
		if list.isChart {
			annotate(value, konfig.HelmGeneratedAnnotation, "true")
		}
		documents, s.staged = append(documents, value), append(s.staged, m)
	}
	if len(documents) > 0 {
		into.k.Resources = append(into.k.Resources, s.stage.add(into, list.name, encode(documents...)))
	}
	return true
}
