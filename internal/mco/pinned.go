package mco

import "regexp"

var pinnedDefault = regexp.MustCompile(`^(00-override-.+-generated-crio-default-(ulimits|container-runtime)|50-.+-auto-sizing-disabled)$`)

// IsPinnedDefault says whether a MachineConfig of this name is one with which the operator of 4.17 or 4.20
// keeps a default through upgrades. With no owner and no version they look like a user's, but to
// delete one changes the nodes, and the operator may make it again, with a second reboot.
func IsPinnedDefault(name string) bool { return pinnedDefault.MatchString(name) }
