package routing_test

import (
	"fmt"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

func ExampleSelector_Compile() {
	filter, _ := routing.Selector{SQL: "age >= 18"}.Compile()
	fmt.Println(filter.Matches(&message.Envelope{Headers: message.Table{{Name: "age", Value: message.Float(20.5)}}.Encode()}))

	_, err := routing.Selector{SQL: "age != 18"}.Compile()
	fmt.Println(err)
	// Output:
	// true
	// the selector's condition is wrong at line 1, column 5: expected an operator, AND, OR or the end, found "!="; write <> for "not equal"
}
