package fsm

// A milestone is a state that the random commands have to reach, or the checks on it would prove nothing.
type milestone string

var milestones = []milestone{
	"dead-lettered as rejected", "dead-lettered as expired", "dead-lettered as maxlen", "dead-lettered as delivery_limit",
}

func required(name milestone) milestone {
	milestones = append(milestones, name)
	return name
}

var (
	alternateTaken          = required("a message went to an alternate exchange")
	atomicCommitted         = required("a commit both published and settled")
	atomicRefusedAsFull     = required("a commit with settlements met a full queue")
	atomicRefusedAsStale    = required("a commit with messages had a stale delivery")
	backedOff               = required("a message waited for its third retry")
	batchCommitted          = required("several half-messages were committed together")
	classicCrashForgiven    = required("a crash made no suspect on a classic queue")
	copied                  = required("a further key led to a queue")
	creditSpent             = required("a consumer used the last of its credit")
	deadLetterCopied        = required("a dead letter kept its further keys")
	deadLetterDropped       = required("a dead letter with nowhere to go was dropped")
	hashed                  = required("a consistent-hash exchange chose a destination")
	heldByConnection        = required("a connection held what it got")
	leftHolding             = required("a subscriber left and kept its deliveries")
	leftInOrder             = required("a consumer with deliveries ended in order")
	shareFilled             = required("a delivery filled a share")
	shareReopened           = required("a share's room went to a subscriber that was waiting for it")
	unroutedReported        = required("a commit reported a message that went nowhere")
	consumerOutranked       = required("a consumer with room was outranked")
	consumerStoodBy         = required("a consumer with room stood by for the active one")
	deadLetterBlocked       = required("a dead letter met a full queue")
	deadLetterOutlivedQueue = required("a dead letter outlived its queue")
	deadLetterParked        = required("a dead letter had nowhere to go")
	exclusiveServed         = required("an exclusive consumer got a message")
	expiredBeforeRetry      = required("a message expired while it waited for a retry")
	expiredMidQueue         = required("a message expired behind one that had not")
	forgottenIDEntered      = required("an id entered again once it was forgotten")
	lateDuplicateDropped    = required("a delayed or committed message was a duplicate")
	nodeLostWithoutBlame    = required("a node was lost with deliveries under a limit")
	parkedPastLimit         = required("a message was parked past its delivery limit")
	parkedOutlivedQueue     = required("a parked message outlived its queue")
	parkedRetried           = required("a parked message returned to its queue")
	peekedPastFirstPage     = required("a peek took several pages")
	priorityOvertook        = required("a message overtook by its priority")
	queueExpired            = required("an unused queue expired")
	redriven                = required("a dead letter was redriven")
	refusedAndDeadLettered  = required("a refused message was dead-lettered")
	replacedWithoutBlame    = required("a connection was replaced with deliveries under a limit")
	replied                 = required("a reply entered an inbox")
	rescheduled             = required("a message was rescheduled")
	retryKeptItsKey         = required("a retry went before others with its key")
	selectorMatched         = required("a selector let a message through")
	selectorRefused         = required("a selector kept a message out")
	staleLetterIgnored      = required("a dead letter was sent again or out of turn")
	stuckKeyPassed          = required("a message passed one that waited for its key")
	suspectBlamed           = required("a crash was blamed on a suspect")
	suspectDelivered        = required("a suspect was delivered")
	timedOut                = required("a consumer timed out")
)

func (l *ledger) reach(m milestone) { l.reached[m]++ }

func (l *ledger) reachIf(reached bool, m milestone) {
	if reached {
		l.reach(m)
	}
}
