package decl

import "encoding/json"

// Vanished gives an error for each object of an earlier load that has been lost by what looks like an
// accident: its file is still there, but is empty or cut off. Removing the object would reboot nodes.
func (d *Declarations) Vanished(before []*Object) Findings {
	hollow := map[string]bool{}
	for _, finding := range d.Findings {
		if finding.Code == CodeFileEmpty || finding.Code == CodeFileSkipped {
			hollow[finding.File] = true
		}
	}
	var findings Findings
	now := IndexOf(d.Objects)
	for _, old := range before {
		switch current := now[old.Ref]; {
		case current == nil && hollow[old.Origin.File]:
			findings = append(findings, Finding{
				Severity: Error, Code: CodeCutOff, File: old.Origin.File, Line: 1, Object: old.String(),
				Message: "the file held this object, and is now empty or cut off", Fix: "restore the file; to remove the object, delete the file",
			})
		// A pool may well keep only its annotations. The other kinds need a spec in any case.
		case current != nil && KindOf(old.Ref).Singleton && old.HasSpec() && !current.HasSpec():
			findings = append(findings, current.Finding(Error, CodeCutOff, "the object had a spec, and now ends after its metadata", "restore the spec; to drop its settings, write spec: {}"))
		}
	}
	return findings
}

// HasSpec reports whether the object has a spec, be it an empty one.
func (o *Object) HasSpec() bool {
	var fields struct{ Spec json.RawMessage }
	return json.Unmarshal(o.JSON, &fields) == nil && fields.Spec != nil
}
