package decl

// The codes of what is found in an import.
var (
	CodeImportSecret  = define(Warning, "import-secret", "An object holds what looks like a secret, and is left out unless asked for.")
	CodeImportLeftOut = define(Note, "import-left-out", "An object is left out because an operator owns it.")
	CodeImportPaused  = define(Note, "import-paused", "A person's pause of a pool was imported as `paused: true`.")
)
