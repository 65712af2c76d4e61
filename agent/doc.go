// Package agent keeps a cluster's nodes as Git declares them.
//
// Two loops share nothing but the cluster. The sync loop renders a commit,
// records it on the rendered branch, applies it, and clears each pool's target.
// The rollout loop moves nodes to cleared targets, and to nothing else.
//
// [Run] runs both until it is stopped, and [Sync] runs them once. [Connect]
// gives the [Cluster] through which people look at and steer a rollout.
package agent
