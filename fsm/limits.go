package fsm

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/message"
)

// Limits that clients meet. docs/limits.md lists them.
// Those that Apply reads, here and below, decide replicated state, so a change of one is a change of the cluster's version.
const (
	// MaxBatchMessages bounds the work of one command.
	MaxBatchMessages = 10_000
	// MaxCopiesAtOnce is how often one command's messages enter queues before the rest are left to the next.
	MaxCopiesAtOnce = 1 << 16
	// MaxCopiesTogether bounds that for messages that stand or fall together.
	MaxCopiesTogether = 1_000_000
	// MaxDelay is a year, leap or not.
	MaxDelay = 366 * 24 * time.Hour

	// maxTTL is RabbitMQ's limit, ten years. It also bounds the other settings that are times.
	maxTTL = 3650 * 24 * time.Hour

	// DefaultPrefetch keeps a quick consumer busy.
	DefaultPrefetch = 256
	// MaxPrefetch is the most that AMQP can ask for.
	MaxPrefetch = 65_535

	// DefaultLease is how long Get lends messages unless told otherwise.
	DefaultLease = 30 * time.Second
	maxLease     = 12 * time.Hour
	maxGetCount  = 1000
	maxGetBytes  = 1 << 20

	// A handler that fails is tried again soon, and one that keeps failing costs little.
	defaultRetryDelay    = 100 * time.Millisecond
	defaultRetryMaxDelay = 30 * time.Second
	// crashesOfSuspect is more than one, since a consumer that is killed once says nothing about its messages.
	crashesOfSuspect = 2
	maxProbation     = 30 * time.Second
	// minConsumerTimeout leaves time to answer a reminder.
	minConsumerTimeout = 100 * time.Millisecond

	// An id takes about 80 bytes of each node's memory.
	defaultDedupeIDs = 1_000_000
	maxDedupeIDs     = 10_000_000

	// MaxPartitions bounds the work of a reader's wake-up, and of balancing a group.
	MaxPartitions = 1024
	maxGroups     = 1000 // Of each stream.
	maxMembers    = 2 * MaxPartitions
	// maxSpreadRun keeps a large batch without keys from going to one partition.
	maxSpreadRun = 64
	// retentionTick has messages of about one age removed together, since each removal by age costs a log entry.
	retentionTick Time = 1000
	// DefaultHandover is how long a member may keep a partition that it is asked to let go, unless it says otherwise.
	DefaultHandover = 30 * time.Second
	maxHandover     = 12 * time.Hour

	// maxStreams leaves half of the labels free, so that one is soon found.
	maxStreams = 1 << (labelBits - 1)
	// MaxSubscriptions bounds one RocketMQ client's, in all its groups.
	MaxSubscriptions = 10_000
	// maxSeats bounds a roster. A client has one on each node.
	maxSeats = 5 * maxMembers
	// lockLife is RocketMQ's. Its clients renew a lock every 20 s, and trust it for 30 s.
	lockLife = time.Minute
	// youngStreamBytes is about what RocketMQ counts as recent on a machine with 40 GiB of memory.
	youngStreamBytes = 16 << 30

	// MaxDefinitions bounds how long an import holds up the log, and maxImportBytes its entry.
	MaxDefinitions = 500_000
	maxImportBytes = 48 << 20

	// maxPolicies bounds the patterns that each declaration is matched against.
	maxPolicies = 1000

	// DefaultCheckAfter leaves a local transaction time to finish before anyone is asked about it.
	DefaultCheckAfter = 5 * time.Second
	maxCheckAfter     = 24 * time.Hour
	maxCheckGap       = 10 * time.Minute
	// minUnansweredGap keeps a silent producer from making the cluster spin.
	minUnansweredGap = time.Second
	// Undecided half-messages keep their routes in memory. These two bound that for each virtual host.
	maxUndecided      = 100_000
	maxUndecidedBytes = 64 << 20

	// PageSize is the most items in one page of a list, and the most ids in one command.
	PageSize = 1000

	maxTags             = 64 // Of a user or a virtual host.
	maxDescriptionBytes = 4096

	maxKeyBytes     = 64   // A publisher's name, a resume key or an inbox's secret.
	maxSecretBytes  = 1024 // An access key's.
	maxWordingBytes = 16 << 10
	maxPatternBytes = 4096 // A permission's or a policy's regular expression.
	// maxPatternSteps is as many as the longest pattern without counts can have.
	maxPatternSteps = 2 * maxPatternBytes
)

// How long, and how much, the state remembers in order to recognise repeats.
const (
	publisherMemory       = 15 * time.Minute
	maxRememberedRefusals = 65_536 // For each publisher; older ones are answered "outcome unknown".
	outcomeMemory         = time.Hour
	maxRememberedOutcomes = 250_000
)

// maxClockJitter is how far honest stamps may disagree about a time that the clocks have not passed.
const maxClockJitter = time.Second

// These keep a crowd of anything from holding up everything else.
const (
	maxTimersPerEntry = 1024
	// choresPerEntry bounds expiries and the like, beyond one for each arrival and minChores for each queue.
	choresPerEntry      = 8192
	minChores           = 16
	maxDeadLetterWindow = 4096
	// A page of delayed messages reads no more than this, whether or not it may show them.
	maxScanBytes = 32 << 20
)

// checkLength refuses text that is too long to be the name of anything.
func checkLength(what, text string, limit int) error {
	if len(text) > limit {
		return Refuse(TooLarge, "the %s has %d bytes and the limit is %d; shorten it", what, len(text), limit)
	}
	return nil
}

// checkName refuses a name that is missing, long or unprintable.
func checkName(what, name string) error {
	if err := checkLength(what, name, message.MaxNameBytes); err != nil {
		return err
	}
	switch {
	case name == "":
		return Refuse(Invalid, "the %s is empty; give one", what)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Refuse(Invalid, "the %s %q has a control character or is not UTF-8; use printable text", what, name)
	}
	return nil
}

// CheckMessage refuses a message that is past a limit.
func CheckMessage(m *message.Message) error {
	if err := m.CheckLimits(); err != nil {
		return Refuse(TooLarge, "%v", err)
	}
	return checkDuration("TTL", m.TTL, maxTTL)
}

func checkDuration(what string, d, limit time.Duration) error {
	switch {
	case d < 0:
		return Refuse(Invalid, "the %s is negative (%v); give one from 0 to %v", what, d, limit)
	case d > limit:
		return Refuse(TooLarge, "the %s is %v and the limit is %v; shorten it", what, d, limit)
	}
	return nil
}

func checkCount(what string, n, limit int) error {
	if n > limit {
		return Refuse(TooLarge, "the %s is %d and the limit is %d; use a smaller one", what, n, limit)
	}
	return nil
}
