// Package generate makes the MachineConfigs that the operator's controllers would make. It builds
// the base, and holds what the generators below it share: the render under way, the decoding of
// objects, the shape of a generated MachineConfig, and the pools and name suffix of a declaration.
package generate
