package client

// DialWithAnswerLimit is Dial with another limit than 10 minutes on unanswered publishes.
var DialWithAnswerLimit = dial
