package client

// Admin makes an operator's calls. They need an administrator unless they say otherwise.
type Admin struct {
	conn *Conn
}

// Admin returns the Conn's handle for operators' calls.
func (c *Conn) Admin() Admin { return Admin{c} }
