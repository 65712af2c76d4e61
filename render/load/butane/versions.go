package butane

import (
	"github.com/coreos/butane/config/common"
	"github.com/coreos/butane/config/openshift/v4_10"
	"github.com/coreos/butane/config/openshift/v4_11"
	"github.com/coreos/butane/config/openshift/v4_12"
	"github.com/coreos/butane/config/openshift/v4_13"
	"github.com/coreos/butane/config/openshift/v4_14"
	"github.com/coreos/butane/config/openshift/v4_15"
	"github.com/coreos/butane/config/openshift/v4_16"
	"github.com/coreos/butane/config/openshift/v4_17"
	"github.com/coreos/butane/config/openshift/v4_18"
	"github.com/coreos/butane/config/openshift/v4_19"
	"github.com/coreos/butane/config/openshift/v4_20"
	"github.com/coreos/butane/config/openshift/v4_21"
	"github.com/coreos/butane/config/openshift/v4_22"
	"github.com/coreos/butane/config/openshift/v4_8"
	"github.com/coreos/butane/config/openshift/v4_9"
	"github.com/coreos/vcontext/report"

	"github.com/poolsync/poolsync/internal/document"
)

// version is one version of the openshift variant.
type version struct {
	translate func([]byte, common.TranslateBytesOptions) ([]byte, report.Report, error)
	shape     func() *document.Shape
}

const (
	oldestVersion = "4.8.0"
	newestVersion = "4.22.0"
)

// versions has no experimental one, since the operator does not read what those build.
var versions = map[string]version{
	"4.8.0":  {v4_8.ToConfigBytes, document.ShapeOf[v4_8.Config]},
	"4.9.0":  {v4_9.ToConfigBytes, document.ShapeOf[v4_9.Config]},
	"4.10.0": {v4_10.ToConfigBytes, document.ShapeOf[v4_10.Config]},
	"4.11.0": {v4_11.ToConfigBytes, document.ShapeOf[v4_11.Config]},
	"4.12.0": {v4_12.ToConfigBytes, document.ShapeOf[v4_12.Config]},
	"4.13.0": {v4_13.ToConfigBytes, document.ShapeOf[v4_13.Config]},
	"4.14.0": {v4_14.ToConfigBytes, document.ShapeOf[v4_14.Config]},
	"4.15.0": {v4_15.ToConfigBytes, document.ShapeOf[v4_15.Config]},
	"4.16.0": {v4_16.ToConfigBytes, document.ShapeOf[v4_16.Config]},
	"4.17.0": {v4_17.ToConfigBytes, document.ShapeOf[v4_17.Config]},
	"4.18.0": {v4_18.ToConfigBytes, document.ShapeOf[v4_18.Config]},
	"4.19.0": {v4_19.ToConfigBytes, document.ShapeOf[v4_19.Config]},
	"4.20.0": {v4_20.ToConfigBytes, document.ShapeOf[v4_20.Config]},
	"4.21.0": {v4_21.ToConfigBytes, document.ShapeOf[v4_21.Config]},
	"4.22.0": {v4_22.ToConfigBytes, document.ShapeOf[v4_22.Config]},
}
