// Package forge talks to the services around a Git repository: it receives
// their webhooks, sets commit statuses and keeps a comment on a pull request.
//
// All that is particular to one forge stands in one file, which registers a
// provider. To add a forge, copy the nearest such file.
package forge
