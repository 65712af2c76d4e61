// Package render turns declarations into the MachineConfigs that the Machine
// Config Operator would render from them, byte for byte. It uses no network, clock or Git.
//
// The packages below it come before and after: load reads the declarations, check judges them,
// diff prices a change, and record writes a render for people to read.
package render
