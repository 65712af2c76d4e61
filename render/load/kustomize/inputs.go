package kustomize

import (
	"encoding/json"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/poolsync/poolsync/internal/document"
)

// stageInputs stages every other field that names a file.
func (s *scan) stageInputs(l *layer, k *types.Kustomization) {
	for i := range k.ConfigMapGenerator {
		s.stageGenerator(l, &k.ConfigMapGenerator[i].KvPairSources, l.at("configMapGenerator", strconv.Itoa(i)))
	}
	for i := range k.SecretGenerator {
		s.stageGenerator(l, &k.SecretGenerator[i].KvPairSources, l.at("secretGenerator", strconv.Itoa(i)))
	}
	s.stageReplacements(l, k.Replacements, l.at("replacements"))
	for field, names := range map[string][]string{"crds": k.Crds, "configurations": k.Configurations} {
		for i, name := range names {
			names[i] = s.stageDocuments(l, name, l.at(field, strconv.Itoa(i)))
		}
	}
	s.customSchema = s.customSchema || len(k.OpenAPI) > 0
	if name, ok := k.OpenAPI["path"]; ok {
		k.OpenAPI["path"] = s.stageDocuments(l, name, l.at("openapi", "path"))
	}
	k.Generators = s.stagePlugins(l, k.Generators, "generators")
	k.Transformers = s.stagePlugins(l, k.Transformers, "transformers")
	k.Validators = s.stagePlugins(l, k.Validators, "validators")
}

// stageDocuments copies a YAML file and gives its name on the stage.
func (s *scan) stageDocuments(l *layer, name string, from reference) string {
	before := s.instructionBytes
	documents, _ := s.readFile(l, name, from, document.Kubectl)
	s.instructionBytes = before // a schema is not copied into objects
	return s.stage.add(l, path.Join(l.dir, name), encode(values(documents)...))
}

// stageBytes copies a file as it is and gives its name on the stage.
func (s *scan) stageBytes(l *layer, name string, from reference) string {
	var data []byte
	if entry, ok := s.find(l, name, from); ok {
		data, _ = s.read(entry, from)
	}
	s.countBytes(len(data), from)
	return s.stage.add(l, path.Join(l.dir, name), data)
}

func (s *scan) stageGenerator(l *layer, sources *types.KvPairSources, from reference) {
	for i, given := range sources.FileSources {
		key, name, hasKey := strings.Cut(given, "=")
		if !hasKey || remotePath.MatchString(given) {
			key, name = path.Base(given), given
		}
		sources.FileSources[i] = key + "=" + s.stageBytes(l, name, from.at("files", strconv.Itoa(i)))
	}
	for i, name := range sources.EnvSources {
		sources.EnvSources[i] = s.stageBytes(l, name, from.at("envs", strconv.Itoa(i)))
	}
	if sources.EnvSource != "" {
		sources.EnvSource = s.stageBytes(l, sources.EnvSource, from.at("env"))
	}
}

func (s *scan) stageReplacements(l *layer, replacements []types.ReplacementField, from reference) {
	for i, given := range replacements {
		at := from.at(strconv.Itoa(i))
		if given.Path == "" {
			s.replacements = append(s.replacements, given.Replacement)
			continue
		}
		documents, _ := s.readFile(l, given.Path, at, document.Kubectl)
		for _, doc := range documents {
			list, isList := doc.value.([]any)
			if !isList {
				list = []any{doc.value}
			}
			var decoded []types.Replacement
			if err := json.Unmarshal(encode(list), &decoded); err != nil {
				s.fail(doc.reference, "the file does not hold replacements: "+err.Error(), "")
			}
			s.replacements = append(s.replacements, decoded...)
		}
		replacements[i].Path = s.stage.add(l, path.Join(l.dir, given.Path), encode(values(documents)...))
	}
}
