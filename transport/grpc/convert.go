package grpc

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

func toMessage(m *message.Message, into *api.Message) *api.Message {
	into.Body, into.Headers = m.Body, toTable(m.Headers)
	into.Id, into.ContentType, into.CorrelationId, into.ReplyTo = m.ID, m.ContentType, m.CorrelationID, m.ReplyTo
	into.OrderKey, into.Priority, into.Ttl = m.OrderKey, uint32(m.Priority), toTTL(m.Expires, m.TTL)
	into.Details = toDetails(m.Details)
	return into
}

func toDetails(d message.Details) *api.Details {
	if d.Blank, d.Birth = 0, ""; d == (message.Details{}) {
		return nil
	}
	return &api.Details{
		ContentEncoding: d.ContentEncoding, Type: d.Type, AppId: d.AppID, UserId: d.UserID, ClusterId: d.ClusterID,
		Timestamp: d.Timestamp, DeliveryMode: uint32(d.DeliveryMode),
	}
}

func fromDetails(d *api.Details) message.Details {
	if d == nil {
		return message.Details{}
	}
	return message.Details{
		ContentEncoding: d.GetContentEncoding(), Type: d.GetType(), AppID: d.GetAppId(), UserID: d.GetUserId(), ClusterID: d.GetClusterId(),
		Timestamp: d.GetTimestamp(), DeliveryMode: uint8(d.GetDeliveryMode()),
	}
}

func toTTL(expires bool, ttl time.Duration) *durationpb.Duration {
	if !expires {
		return nil
	}
	return durationpb.New(ttl)
}

func toDeaths(deaths message.Deaths) []*api.Death {
	return lists.Map(deaths, func(d message.Death) *api.Death {
		return &api.Death{
			Queue: d.Queue, Reason: d.Cause.String(), Count: d.Count, Time: toTimestamp(fsm.Time(d.Time)),
			Exchange: d.Exchange, Key: d.Key, Ttl: toTTL(d.Expires, d.TTL),
		}
	})
}

func toSelector(s routing.Selector) *api.Selector {
	if s == (routing.Selector{}) {
		return nil
	}
	return &api.Selector{Tags: s.Tags, Sql: s.SQL}
}

func fromSelector(s *api.Selector) routing.Selector {
	return routing.Selector{Tags: s.GetTags(), SQL: s.GetSql()}
}

func fromMessage(m *api.Message) message.Message {
	return message.Message{
		Body: m.GetBody(), Headers: fromTable(m.GetHeaders()),
		Handling: message.Handling{
			ID: m.GetId(), OrderKey: m.GetOrderKey(), Priority: uint8(m.GetPriority()), Expires: m.GetTtl() != nil, TTL: m.GetTtl().AsDuration(),
		},
		ContentType: m.GetContentType(), CorrelationID: m.GetCorrelationId(), ReplyTo: m.GetReplyTo(), Details: fromDetails(m.GetDetails()),
	}
}

// fromTable sorts the fields, so that the same message always has the same checksum.
func fromTable(fields map[string]*api.Value) message.Table {
	if len(fields) == 0 {
		return nil
	}
	table := make(message.Table, 0, len(fields))
	for name, value := range fields {
		table = append(table, message.Field{Name: name, Value: fromValue(value)})
	}
	slices.SortFunc(table, func(a, b message.Field) int { return strings.Compare(a.Name, b.Name) })
	return table
}

func fromValue(value *api.Value) message.Value {
	switch v := value.GetKind().(type) {
	case *api.Value_Text:
		return message.Text(v.Text)
	case *api.Value_Int:
		return message.Value{Kind: message.KindInt, Number: v.Int}
	case *api.Value_Float:
		return message.Float(v.Float)
	case *api.Value_Bool:
		if v.Bool {
			return message.Value{Kind: message.KindBool, Number: 1}
		}
		return message.Value{Kind: message.KindBool}
	case *api.Value_Bytes:
		return message.Value{Kind: message.KindBytes, Text: string(v.Bytes)}
	case *api.Value_Time:
		return message.Value{Kind: message.KindTime, Number: v.Time.AsTime().UnixMilli()}
	case *api.Value_List:
		items := lists.Map(v.List.GetValues(), func(item *api.Value) message.Field { return message.Field{Value: fromValue(item)} })
		return message.Value{Kind: message.KindList, Fields: items}
	case *api.Value_Table:
		return message.Value{Kind: message.KindTable, Fields: fromTable(v.Table.GetFields())}
	}
	return message.Value{}
}

// toTable keeps the first of the fields that share a name.
func toTable(table message.Table) map[string]*api.Value {
	if len(table) == 0 {
		return nil
	}
	fields := make(map[string]*api.Value, len(table))
	for _, field := range slices.Backward(table) {
		fields[field.Name] = toValue(field)
	}
	return fields
}

func toValue(field message.Field) *api.Value {
	switch v := field.Value; v.Kind {
	case message.KindText:
		return &api.Value{Kind: &api.Value_Text{Text: v.Text}}
	case message.KindInt:
		return &api.Value{Kind: &api.Value_Int{Int: v.Number}}
	case message.KindFloat:
		return &api.Value{Kind: &api.Value_Float{Float: v.Float()}}
	case message.KindBool:
		return &api.Value{Kind: &api.Value_Bool{Bool: v.Number != 0}}
	case message.KindBytes:
		return &api.Value{Kind: &api.Value_Bytes{Bytes: []byte(v.Text)}}
	case message.KindTime:
		if t := toTimestamp(fsm.Time(v.Number)); t.IsValid() {
			return &api.Value{Kind: &api.Value_Time{Time: t}}
		}
		return &api.Value{Kind: &api.Value_Int{Int: v.Number / 1000}} // The number that an AMQP client gave.
	case message.KindList:
		return &api.Value{Kind: &api.Value_List{List: &api.List{Values: lists.Map(v.Fields, toValue)}}}
	case message.KindTable:
		return &api.Value{Kind: &api.Value_Table{Table: &api.Table{Fields: toTable(v.Fields)}}}
	}
	return &api.Value{}
}

func toTimestamp(t fsm.Time) *timestamppb.Timestamp { return timestamppb.New(t.Wall()) }

// hasInvalidTime finds a time that a consumer's protobuf library would refuse.
func hasInvalidTime(table message.Table) bool {
	return slices.ContainsFunc(table, func(f message.Field) bool {
		return f.Value.Kind == message.KindTime && !toTimestamp(fsm.Time(f.Value.Number)).IsValid() || hasInvalidTime(f.Value.Fields)
	})
}
