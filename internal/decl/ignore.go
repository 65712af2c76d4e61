package decl

import (
	"slices"
	"strings"
)

// IgnoreAnnotation lists the codes of the warnings and notes to silence on an object.
const IgnoreAnnotation = "poolsync.io/ignore"

// IgnoredCodes reads a value of IgnoreAnnotation.
func IgnoredCodes(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }

// WithoutIgnored removes from findings the warnings and notes that their
// object's poolsync.io/ignore annotation names.
func (d *Declarations) WithoutIgnored(findings Findings) Findings {
	ignored := map[string][]string{}
	for _, o := range d.Objects {
		if value, found := o.Annotations[IgnoreAnnotation]; found {
			ignored[o.String()] = IgnoredCodes(value)
		}
	}
	return slices.DeleteFunc(findings, func(finding Finding) bool {
		return finding.Severity != Error && slices.Contains(ignored[finding.Object], finding.Code)
	})
}
