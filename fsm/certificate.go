package fsm

// HasUser is all that a login by certificate needs to know.
func (s *State) HasUser(name string) bool { return s.users[name] != nil }
