package render

import "github.com/poolsync/poolsync/render/internal/release"

// Release is the OpenShift release whose bytes a render gives. A cluster of
// another release gets a warning that says how it differs.
const Release = release.Modelled
