package generate

import (
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/merge"
)

// pinDefaults adds the MachineConfigs with which a new cluster keeps its ulimits and node sizing
// through later upgrades. The operator never updates them, so one that exists is left as it is.
func (b *Base) pinDefaults() {
	ulimits := ignition.NewFile(RuntimeDropIns+"01-ctrcfg-defaultUlimits", RuntimeDropIn(`default_ulimits = ["nofile=1048576"]`))
	sizing := ignition.NewFile(NodeSizing, []byte("NODE_SIZING_ENABLED=false\nSYSTEM_RESERVED_MEMORY=1Gi\nSYSTEM_RESERVED_CPU=500m\nSYSTEM_RESERVED_ES=1Gi\n"))
	sizing.Overwrite = nil
	for _, pool := range []string{mco.MasterPool, mco.WorkerPool} {
		if b.run.Named(decl.KindPool, pool) == nil {
			continue
		}
		b.pin("00-override-"+pool+"-generated-crio-default-ulimits", pool, ulimits, nil)
		b.pin("50-"+pool+"-auto-sizing-disabled", pool, sizing,
			map[string]string{"openshift-patch-reference": "machineConfig-to-set-the-default-behavior-of-NODE_SIZING_ENABLED"})
	}
}

func (b *Base) pin(name, pool string, file igntypes.File, annotations map[string]string) {
	if b.run.Named(decl.KindMachineConfig, name) != nil {
		return
	}
	input := Config{Name: name, Role: pool, Content: b.run.Files(file), Causes: []*decl.Object{b.run.Controller.Object}}.Input()
	input.Class, input.Config.Annotations = merge.BaseInput, annotations
	b.Inputs = append(b.Inputs, input)
}
