// Package render turns declarations into the MachineConfigs that the Machine
// Config Operator would render from them, byte for byte, and says what is wrong
// with them and what a change costs. It uses no network, clock or Git.
//
// The usual order is [Load], [Render], [Check], then [Diff] or [Tree].
package render
