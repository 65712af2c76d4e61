// Package gitsource reads commits from a Git repository as file systems, and
// records trees on a branch. It needs no git program.
//
// [Open] gives a [Repository] for a URL or a path, with [Repository.Fetch] and
// [Repository.Record]. [OpenCheckout] reads other revisions of the clone that a
// command runs in. Errors hold no secret, and [Permanent] says whether to retry.
package gitsource
