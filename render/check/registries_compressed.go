package check

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

func init() { onPool(checkRegistriesCompression) }

// checkRegistriesCompression only warns, since nodes that have the file already are well, and a reboot gets past it.
func checkRegistriesCompression(c *cluster, pool *render.PoolRender) {
	for _, input := range slices.Backward(pool.Inputs) {
		file := render.LocateFile(input, diff.RegistriesPath)
		if file == nil || file.Contents.Source == nil {
			continue
		}
		object := c.declaration(input)
		if object == nil || ptr.Deref(file.Contents.Compression, "") == "" {
			return
		}
		if c.result == nil || diff.DaemonOf(c.result).InspectsRegistries() {
			c.report(decl.CodeRegistriesCompressed, object, c.entryField(object, file.Path),
				diff.RegistriesPath+" is compressed with gzip, as Butane does by itself. The node daemon reads it without inflating it, "+
					"so a change to or from this version turns each node Degraded, unless that change also drains or reboots",
				"declare mirrors in an ImageDigestMirrorSet, or give the file as a plain data URL in source; once nodes have it, do so together with a change that reboots")
		}
		return
	}
}
