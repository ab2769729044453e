package client

import "github.com/ferrymq/ferry/api"

// A QueueOption is a setting for [Conn.DeclareQueue]: [Exclusive], [AutoDelete] or a [Setting].
type QueueOption interface {
	applyToQueue(*api.DeclareQueueRequest)
}

// An ExchangeOption is a setting for [Conn.DeclareExchange]: [Internal], [AutoDelete], [AlternateExchange],
// [HashHeader] or [HashProperty].
type ExchangeOption interface {
	applyToExchange(*api.DeclareExchangeRequest)
}

// A DeclareOption is a setting for queues and exchanges alike.
type DeclareOption interface {
	QueueOption
	ExchangeOption
}

// A DeleteQueueOption is a condition for [Queue.Delete]. If it does not hold, the error is [ErrConflict].
type DeleteQueueOption interface {
	applyToDeleteQueue(*api.DeleteQueueRequest)
}

// A DeleteOption is a condition for [Exchange.Delete] and [Queue.Delete] alike.
type DeleteOption interface {
	DeleteQueueOption
	applyToDeleteExchange(*api.DeleteExchangeRequest)
}

// Exclusive keeps a queue to this Conn, and deletes it when the Conn ends.
func Exclusive() QueueOption { return exclusive{} }

// AutoDelete deletes a queue when its last consumer goes, or an exchange when its last binding does.
func AutoDelete() DeclareOption { return autoDelete{} }

// Internal makes an exchange take messages only from other exchanges.
func Internal() ExchangeOption { return internal{} }

// IfUnused refuses to delete a queue that has consumers, or an exchange that has bindings.
func IfUnused() DeleteOption { return ifUnused{} }

// IfEmpty refuses to delete a queue that has messages, whether waiting, unsettled or parked.
func IfEmpty() DeleteQueueOption { return ifEmpty{} }

type (
	exclusive  struct{}
	autoDelete struct{}
	internal   struct{}
	ifUnused   struct{}
	ifEmpty    struct{}
)

func (exclusive) applyToQueue(r *api.DeclareQueueRequest)           { r.Exclusive = true }
func (autoDelete) applyToQueue(r *api.DeclareQueueRequest)          { r.AutoDelete = true }
func (autoDelete) applyToExchange(r *api.DeclareExchangeRequest)    { r.AutoDelete = true }
func (internal) applyToExchange(r *api.DeclareExchangeRequest)      { r.Internal = true }
func (ifUnused) applyToDeleteQueue(r *api.DeleteQueueRequest)       { r.IfUnused = true }
func (ifUnused) applyToDeleteExchange(r *api.DeleteExchangeRequest) { r.IfUnused = true }
func (ifEmpty) applyToDeleteQueue(r *api.DeleteQueueRequest)        { r.IfEmpty = true }
