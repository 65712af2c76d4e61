// Package bench measures the poolsync program on the sandbox. "make bench" runs
// it, and prints one table. A missed target is shown, and fails nothing.
package bench
