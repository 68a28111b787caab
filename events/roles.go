package events

// ActsForPerson reports whether a workload makes the call for a verified person. Role is then the workload's.
func (c *Call) ActsForPerson() bool {
	return c.Identity.Person.ID != "" && c.Identity.Workload.ID != ""
}

// Roles returns the roles whose rules the call must meet: the key's, and that of a person whom it acts for. The role ""
// stands for someone who has none.
func (c *Call) Roles() []string {
	if c.ActsForPerson() && c.Identity.PersonRole != c.Role {
		return []string{c.Role, c.Identity.PersonRole}
	}
	return []string{c.Role}
}
