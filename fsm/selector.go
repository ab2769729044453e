package fsm

import (
	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/wire"
)

// CompileSelector returns a selector's filter, or a refusal that says what is wrong with it.
func CompileSelector(selector routing.Selector) (*routing.Filter, error) {
	filter, err := selector.Compile()
	if err != nil {
		return nil, Refuse(Invalid, "%v", err)
	}
	return filter, nil
}

func codeSelector(c *wire.Coder, selector *routing.Selector) {
	wire.String(c, &selector.Tags)
	wire.String(c, &selector.SQL)
}
