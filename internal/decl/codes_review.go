package decl

// The codes of secrets in declarations, and of moves that the node daemon cannot decide.
var (
	CodeSecretCommitted      = define(Warning, "secret-committed", "A MachineConfig holds what looks like a secret. Encoding does not protect it.")
	CodeSecretUnfilled       = define(Warning, "secret-unfilled", "A file or unit still holds the placeholder of a secrets tool.")
	CodeRegistriesCompressed = define(Warning, "registries-compressed", "A compressed registries.conf degrades each node whose update would not drain it anyway.")
)
