package faultproxy

import "slices"

// Match picks requests. In a rule it is called once for each request, in order,
// so it may count. It must not call the proxy.
type Match func(Request) bool

// Any picks every request.
func Any(Request) bool { return true }

// Mutating picks all that an idle agent must not send: each mutating request,
// dry runs too, but for those to a Lease.
func Mutating(r Request) bool { return r.Mutating && r.Resource != "leases" }

// Writes picks the requests that can change what a later agent finds: those
// that are Mutating, but for dry runs and events. They are the crash points.
func Writes(r Request) bool { return Mutating(r) && !r.DryRun && r.Resource != "events" }

// To picks the requests for any of the resources.
func To(resources ...string) Match {
	return func(r Request) bool { return slices.Contains(resources, r.Resource) }
}

// Verb picks the requests with any of the verbs.
func Verb(verbs ...string) Match {
	return func(r Request) bool { return slices.Contains(verbs, r.Verb) }
}

// And picks what all the matches pick.
func And(matches ...Match) Match {
	return func(r Request) bool {
		return !slices.ContainsFunc(matches, func(match Match) bool { return !match(r) })
	}
}

// Nth picks only the nth request that match picks, counting from 1.
func Nth(n int, match Match) Match { return counted(match, func(i int) bool { return i == n }) }

// First picks the first n requests that match picks.
func First(n int, match Match) Match { return counted(match, func(i int) bool { return i <= n }) }

// Every picks every nth request that match picks.
func Every(n int, match Match) Match { return counted(match, func(i int) bool { return i%n == 0 }) }

func counted(match Match, picks func(int) bool) Match {
	count := 0
	return func(r Request) bool {
		if !match(r) {
			return false
		}
		count++
		return picks(count)
	}
}
