package rollout

import (
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/rollout/policy"
)

// Memory carries from one decision to the next what is not worth a write. It is never changed once
// made. Losing it costs a sample of node durations and may repeat a Visit; no safety rule needs it.
type Memory struct {
	Pools map[string]PoolMemory
	// Moving holds the nodes that were under way.
	Moving map[string]Journey
	Homes  *Homes
}

// Homes is what matching labels against the pools' selectors came to.
type Homes struct {
	Pools     []string
	Selectors []*metav1.LabelSelector
	// ByLabels gives the index of a pool for each Labels.Shared.
	ByLabels map[unique.Handle[string]]int32
}

// PoolMemory is the Memory of one pool.
type PoolMemory struct {
	// Policy was parsed from Annotations, and Invalid is its first error.
	Annotations map[string]string
	Policy      *policy.Policy
	Invalid     string
	// Slowest is the longest that a node took in Round, and Wave the last wave announced in it.
	Round, Wave int
	Slowest     time.Duration
	// Suspect is a node whose error may yet pass, and SuspectSince when we first saw that.
	Suspect      string
	SuspectSince time.Time
}

// Journey is a node's move as far as it was watched.
type Journey struct {
	From, To string
	Started  time.Time
	// Timed is true when its duration tells how long a healthy node takes.
	Timed bool
	// Asking is true while it waits for a drain or an uncordon, and Served is when it last did, or was redirected.
	Asking bool
	Served time.Time
	// Fault and Request are its error and its desiredDrain. Overcome is an error that it got past.
	Fault, Request, Overcome string
}
