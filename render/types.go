package render

import (
	"slices"

	"github.com/poolsync/poolsync/render/internal/model"
)

type (
	// Origin is a file and line in the source.
	Origin = model.Origin
	// Ref names an object.
	Ref = model.Ref
	// Kind describes one kind of object that a render reads.
	Kind = model.Kind
	// Object is one declaration, or one fact about a cluster.
	Object = model.Object
	// Declarations is what a directory declares.
	Declarations = model.Declarations
	// Severity says whether a finding stops a change.
	Severity = model.Severity
	// Finding is one problem with the input.
	Finding = model.Finding
	// Findings is a list of problems, and the error of a failed load or render.
	Findings = model.Findings
	// FactSource says where facts came from.
	FactSource = model.FactSource
	// Facts are what a render needs to know about a cluster.
	Facts = model.Facts
	// Stock is the history of the stock controller.
	Stock = model.Stock
	// Result is a finished render.
	Result = model.Result
	// Pool is one pool's render.
	Pool = model.Pool
	// Input is one MachineConfig that a pool may select.
	Input = model.Input
	// InputClass says how a MachineConfig came to be.
	InputClass = model.InputClass
)

// The severities, worst first.
const (
	Error   = model.Error
	Warning = model.Warning
	Note    = model.Note
)

// The sources of facts, best first.
const (
	FromInput    = model.FromInput
	FromCluster  = model.FromCluster
	FromBranch   = model.FromBranch
	FromDefaults = model.FromDefaults
)

// The classes of input.
const (
	Declared  = model.Declared
	Foreign   = model.Foreign
	Generated = model.Generated
	Base      = model.Base
)

// The kinds that poolsync reads.
const (
	KindPool                     = model.KindPool
	KindMachineConfig            = model.KindMachineConfig
	KindKubeletConfig            = model.KindKubeletConfig
	KindContainerRuntimeConfig   = model.KindContainerRuntimeConfig
	KindControllerConfig         = model.KindControllerConfig
	KindImage                    = model.KindImage
	KindImageDigestMirrorSet     = model.KindImageDigestMirrorSet
	KindImageTagMirrorSet        = model.KindImageTagMirrorSet
	KindImageContentSourcePolicy = model.KindImageContentSourcePolicy
	KindClusterImagePolicy       = model.KindClusterImagePolicy
	KindImagePolicy              = model.KindImagePolicy
	KindNode                     = model.KindNode
	KindMachineConfiguration     = model.KindMachineConfiguration
	KindFeatureGate              = model.KindFeatureGate
	KindAPIServer                = model.KindAPIServer
)

// Kinds lists the kinds that a render reads, in the order of applying.
func Kinds() []Kind { return slices.Clone(model.Kinds) }

// KindNamed finds a kind by its name.
func KindNamed(name string) (Kind, bool) { return model.KindNamed(name) }
