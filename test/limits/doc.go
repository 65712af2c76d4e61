// Package limits runs the program on input just below each stated limit and far
// above it, while the kernel caps its memory and processor time.
package limits
