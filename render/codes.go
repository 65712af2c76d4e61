package render

import "github.com/poolsync/poolsync/render/internal/check"

// Code describes one kind of finding.
type Code = check.Code

// Codes lists every code that a finding can have, in the order of the alphabet.
func Codes() []Code { return check.Codes() }
