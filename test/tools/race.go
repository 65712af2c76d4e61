//go:build race

package tools

// RaceDetector says whether the tests, and so the program that they build, run with it.
const RaceDetector = true
