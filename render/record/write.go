// Package record writes a render as files for people to read, and reads the facts back from them.
package record

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/render/merge/mcyaml"
	"github.com/poolsync/poolsync/render/withhold"
)

// Options adjust a tree.
type Options struct {
	// DigestKey keys the digests that stand for what is withheld. Without it
	// only the word "withheld" does.
	DigestKey []byte
	// Previous is the tree that this one replaces, or nil.
	Previous fs.FS
	// Approved holds, by pool, a rendered MachineConfig to record in place of ours.
	Approved map[string]*mcfgv1.MachineConfig
}

type writer struct {
	result *render.Result
	filter *withhold.Filter
	files  map[string][]byte
}

// Write gives the tree of a render, by slash path.
func Write(r *render.Result, o Options) (map[string][]byte, error) {
	if o.Previous != nil {
		if _, err := Is(o.Previous); err != nil {
			return nil, err
		}
	}
	w := &writer{r, withhold.NewFilter(r, o.DigestKey), map[string][]byte{markerFile: []byte(marker), ".gitattributes": []byte(attributes)}}
	if err := w.pools(o); err != nil {
		return nil, err
	}
	if err := w.generated(); err != nil {
		return nil, err
	}
	if err := w.cluster(); err != nil {
		return nil, fmt.Errorf("recording the cluster's facts: %w", err)
	}
	if o.Previous != nil {
		w.keepCounts(o.Previous)
	}
	if err := w.scan(); err != nil {
		return nil, err
	}
	return w.files, nil
}

func (w *writer) pools(o Options) error {
	for _, pool := range w.result.Pools {
		name, filter := pool.Object.Name, w.filter
		if approved := o.Approved[name]; approved != nil && approved.Name != pool.Rendered.Name {
			config, err := diff.Parse(approved)
			if err != nil {
				return err
			}
			pool = &render.PoolRender{Object: pool.Object, Rendered: approved, Ignition: config, Inputs: pool.Inputs}
			filter = withhold.NewFilterForVariants(w.result, o.DigestKey)
		}
		if err := w.pool(pool, filter); err != nil {
			return fmt.Errorf("recording pool %s: %w", name, err)
		}
	}
	return nil
}

func (w *writer) generated() error {
	for _, input := range w.result.Generated {
		data, err := machineConfigYAML(input.Config, input.Ignition, w.filter)
		if err != nil {
			return err
		}
		name := escapeName(input.Config.Name + ".yaml")
		w.files[generatedDir+name] = data
		switch {
		case input.Class == merge.BaseInput:
			w.files[clusterDir+baseDir+"/"+name] = data
		case w.result.Facts != nil && w.result.Facts.Stock != nil:
			// What was predicted is what the stock controller settles on, lag included.
			w.files[clusterDir+laggingDir+"/"+name] = data
		}
	}
	return nil
}

// keepCounts keeps the previous node counts if nothing else differs, so that
// nodes that come and go cause no commit.
func (w *writer) keepCounts(previous fs.FS) {
	const counts = clusterDir + countsFile
	unchanged := 0
	err := fs.WalkDir(previous, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || name == counts:
			return err
		case entry.IsDir():
			if _, err := fs.Stat(previous, name+"/"+markerFile); err == nil {
				return fs.SkipDir // another cluster's tree
			}
			return nil
		}
		old, err := fs.ReadFile(previous, name)
		if data, found := w.files[name]; err == nil && (!found || !bytes.Equal(old, data)) {
			return fs.ErrInvalid
		}
		unchanged++
		return err
	})
	if err != nil || unchanged != len(w.files)-1 {
		return
	}
	if nodes, err := readCounts(previous, counts); err == nil {
		w.files[counts] = countsYAML(nodes)
	}
}

// scan is the last defence: it refuses a tree in which a known secret stands,
// unless the source holds that secret already.
func (w *writer) scan() error {
	secrets := w.filter.Secrets
	scanned := map[[sha256.Size]byte]bool{}
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		texts := [][]byte{[]byte(name)}
		if sum := sha256.Sum256(w.files[name]); !scanned[sum] {
			scanned[sum], texts = true, append(texts, w.files[name])
		}
		for _, data := range texts {
			for value, found := secrets.Find(data); found; value, found = secrets.Find(data) {
				if !w.inSource(value) {
					return fmt.Errorf("refusing to write the rendered tree: %s would hold %s; remove it from the object behind that file, or change the secret",
						secrets.Redact(name), value.Name)
				}
				secrets = secrets.Without(value)
			}
		}
	}
	return nil
}

func (w *writer) inSource(value withhold.SecretValue) bool {
	search := withhold.RedactorOf([]withhold.SecretValue{value})
	return slices.ContainsFunc(w.result.Objects, func(object *decl.Object) bool {
		if object.Origin.File == "" {
			return false
		}
		// An object that lies over a live one holds that one's fields too.
		_, declared := search.Find(object.JSON)
		return declared && !slices.ContainsFunc(cmp.Or(w.result.Facts, &decl.Facts{}).Objects, func(fact *decl.Object) bool {
			_, live := search.Find(fact.JSON)
			return fact.Ref == object.Ref && live && w.result.Facts.Source != decl.FromInput
		})
	})
}

// toYAML writes a value as its JSON would read in YAML, with sorted keys.
func toYAML(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return mcyaml.FromJSON(data)
}
