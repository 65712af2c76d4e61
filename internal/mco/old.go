package mco

// Modelled is the name of the default release.
const Modelled = defaultRelease
