package client

// DialWithAnswerLimit is Dial with another limit than 10 minutes on unanswered publishes.
var DialWithAnswerLimit = dial

// Content is the message without its tie to a delivery, for comparing.
func (m Message) Content() Message {
	m.receipt = nil
	return m
}
