// Package client connects Go programs to Ferry.
//
// [Dial] gives a [Conn], which is safe for concurrent use and rides out the loss of its node: it reconnects through
// another, restores its temporary queues and its consumers, and sends its unconfirmed messages again, so that each is
// stored once and in order. Calls wait for that under their context.
//
// [Queue], [Stream] and [Exchange] are handles for publishing, binding and consuming. An [Atomic] commits publishes and
// acknowledgements together, a [Producer] ties messages to a local transaction, and [Admin] manages users, policies,
// virtual hosts and the cluster. Each method that begins with Search takes a [Search] and gives a [Listing].
//
// Errors match the Err values of this package with [errors.Is]. Only [ErrOutcomeUnknown] leaves open whether a call
// took effect.
package client
