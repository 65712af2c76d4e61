package agent

import (
	"io/fs"
	"time"

	"github.com/rs/zerolog"

	"github.com/poolsync/poolsync/agent/internal/status"
	"github.com/poolsync/poolsync/agent/internal/syncer"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/gitsource"
)

type (
	// Mode says whether the stock controller runs beside the agent.
	Mode = state.Mode
	// Status is where a cluster stands.
	Status = status.Status
	// PoolStatus is where one pool stands.
	PoolStatus = status.Pool
	// Problem says why a commit is not applied.
	Problem = status.Problem
	// Change is one object that a sync changes.
	Change = syncer.Change
	// PoolChange is a pool whose target changes, and what that costs.
	PoolChange = syncer.PoolChange
	// Visit is one node reaching one config.
	Visit = state.Visit
)

// The modes.
const (
	// Auto keeps the stored mode. On a first sync it is Direct only if the stock controller is off.
	Auto = state.Auto
	// Direct does the stock controller's work.
	Direct = state.Direct
	// Alongside lets the stock controller render and drain.
	Alongside = state.Alongside
)

// The defaults of Options. A zero value there means the default.
const (
	DefaultNamespace      = "poolsync"
	DefaultBranch         = "main"
	DefaultRenderedBranch = "rendered"
	DefaultSchedule       = "@every 5m"
	DefaultLeaseDuration  = kube.DefaultLeaseDuration
	// DefaultSettle covers two of the stock controller's delays of five seconds.
	DefaultSettle     = 12 * time.Second
	DefaultKeep       = 3
	DefaultGarbageAge = 6 * time.Hour
)

// Connection says which cluster is meant.
type Connection struct {
	// Kubeconfig is a path. Empty means what kubectl would use, or the pod's own cluster.
	Kubeconfig string
	// Namespace holds the state.
	Namespace string
	Log       zerolog.Logger
}

// Options configure Sync and Run.
type Options struct {
	Connection

	Git      gitsource.Options
	Revision gitsource.Revision
	// Path is the folder of the declarations, and of their record on the rendered branch.
	Path           string
	RenderedBranch string
	// RenderedURL is the repository of the rendered branch, if that is another. Git's credentials serve both.
	RenderedURL string

	Mode Mode
	// Templates is the template tree of an OpenShift release, for direct mode.
	Templates fs.FS
	// Adopt allows taking objects over from another tool, and a first sync that moves nodes.
	Adopt bool
	// ReportDrift leaves drift in place.
	ReportDrift bool
	// Settle is how long the stock controller must be quiet before its render counts as final.
	Settle  time.Duration
	Garbage GarbageOptions

	Prometheus PrometheusOptions
	Forge      ForgeOptions
	// NotifyURL, or the content of NotifyURLFile, receives messages in Slack's format.
	NotifyURL, NotifyURLFile string
	// ClusterName appears in commit statuses and messages. It defaults to Path.
	ClusterName string

	// NodeName and PodName say where the agent runs, if it runs in the cluster.
	NodeName, PodName string
	LeaseDuration     time.Duration
	// Now is the clock of windows, soaks and timeouts.
	Now func() time.Time
}

// GarbageOptions say which unused rendered MachineConfigs are deleted.
type GarbageOptions struct {
	// Enabled defaults to true in direct mode only.
	Enabled *bool
	// Keep is how many of each pool's newest always stay.
	Keep int
	// MinAge is how long a pool's target must have stood before its older configs go.
	MinAge time.Duration
}

// PrometheusOptions say where gates are asked and the etcd leader is learned.
type PrometheusOptions struct{ URL, TokenFile, CAFile string }

// ForgeOptions say where commit statuses go. With no Kind they go to a
// well-known host if there is a token, and otherwise nowhere.
type ForgeOptions struct {
	Kind, APIURL string
	// Token and TokenFile default to Git's token.
	Token, TokenFile string
}
