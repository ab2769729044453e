package message

import "github.com/ferrymq/ferry/wire"

// A Form is how a protocol wrote a value, such as an integer's width, so that it can write it the same way again.
// Zero is the protocol's usual way. Forms are stored beside the headers, so they make no difference to routing.
type Form uint16

func (t Table) hasForms() bool {
	for i := range t {
		if t[i].Value.Form != 0 || t[i].Value.Fields.hasForms() {
			return true
		}
	}
	return false
}

// codeForms codes every value's form, each before those inside it.
func (t Table) codeForms(c *wire.Coder) {
	for i := range t {
		wire.Uint(c, &t[i].Value.Form)
		t[i].Value.Fields.codeForms(c)
	}
}
