package plan

// refuseVanished fails a new commit in which an object was lost with the text of its file.
func (m *maker) refuseVanished() {
	if m.Purpose == Newest {
		m.plan.Findings = append(m.plan.Findings, m.Declarations.Vanished(m.previous())...)
	}
}
