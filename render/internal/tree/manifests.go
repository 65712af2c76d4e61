package tree

import (
	"fmt"
	"runtime"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"golang.org/x/sync/errgroup"

	"github.com/poolsync/poolsync/render/internal/model"
)

// ManifestHeader starts every manifest. It tells an earlier output from other files.
const ManifestHeader = "# Written by poolsync render. Nothing is withheld: do not commit it.\n"

// Manifests encodes every generated and rendered MachineConfig and every pool,
// and hands each to write as it is ready, from several goroutines.
func Manifests(r *model.Result, write func(path string, data []byte) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	emit := func(dir string, m manifest) {
		group.Go(func() error {
			data, err := toYAML(m)
			if err != nil {
				return fmt.Errorf("writing %s/%s: %w", m.Kind, m.Metadata.Name, err)
			}
			return write(dir+escapeName(m.Metadata.Name+".yaml"), append([]byte(ManifestHeader), data...))
		})
	}
	config := func(c *mcfgv1.MachineConfig) manifest {
		return newManifest(model.KindMachineConfig, c.ObjectMeta, &c.Spec)
	}
	for _, pool := range r.Pools {
		emit("rendered/", config(pool.Rendered))
		emit(poolsDir, newManifest(model.KindPool, pool.Object.ObjectMeta, &pool.Object.Spec))
	}
	for _, input := range r.Generated {
		emit(generatedDir, config(input.Config))
	}
	return group.Wait()
}
