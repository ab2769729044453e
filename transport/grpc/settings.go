package grpc

import (
	"context"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
)

// Each field of api.Settings is the fsm.Setting of the same name, so a new one needs no code here.

func parseSetting(field string) (fsm.Setting, error) {
	return fsm.ParseSetting(strings.ReplaceAll(field, "_", "-"))
}

func fieldName(setting fsm.Setting) string { return strings.ReplaceAll(setting.String(), "-", "_") }

func fromSettings(given *api.Settings) fsm.Settings {
	settings := fsm.Settings{}
	given.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		setting, err := parseSetting(string(field.Name()))
		if err != nil {
			panic(err)
		}
		settings[setting] = fromSettingValue(field.Kind(), value)
		return true
	})
	return settings
}

func fromSettingValue(kind protoreflect.Kind, value protoreflect.Value) (v fsm.Value) {
	switch kind {
	case protoreflect.MessageKind:
		v.Number = int64(value.Message().Interface().(*durationpb.Duration).AsDuration())
	case protoreflect.StringKind:
		v.Text = value.String()
	case protoreflect.EnumKind: // The API's choices count from 1, and 0 stands for the first.
		if value.Enum() != 0 {
			v.Number = int64(value.Enum()) - 1
		}
	case protoreflect.BoolKind:
		if value.Bool() {
			v.Number = 1
		}
	default:
		v.Number = int64(min(value.Uint(), math.MaxInt64))
	}
	return v
}

func toSettings(settings fsm.Settings) *api.Settings {
	converted := &api.Settings{}
	m := converted.ProtoReflect()
	for setting, v := range settings {
		field := m.Descriptor().Fields().ByTextName(fieldName(setting))
		m.Set(field, toSettingValue(field.Kind(), v))
	}
	return converted
}

func toSettingValue(kind protoreflect.Kind, v fsm.Value) protoreflect.Value {
	switch kind {
	case protoreflect.MessageKind:
		return protoreflect.ValueOfMessage(durationpb.New(time.Duration(v.Number)).ProtoReflect())
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(v.Text)
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(v.Number + 1))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(v.Number != 0)
	default:
		return protoreflect.ValueOfUint64(uint64(v.Number))
	}
}

func toConfiguration(c fsm.Configuration) *api.Configuration {
	return &api.Configuration{
		Effective: toSettings(c.Effective), Declared: toSettings(c.Declared), Policy: c.Policy, Changed: lists.Map(c.Changed, fieldName),
		OperatorPolicy: c.OperatorPolicy, Capped: lists.Map(c.Capped, fieldName),
	}
}

var queueOrStream = map[bool]fsm.Scope{false: fsm.Queues, true: fsm.Streams}

func (b *broker) UpdateQueue(ctx context.Context, req *api.UpdateQueueRequest) (*api.UpdateQueueResponse, error) {
	cmd := &fsm.UpdateQueue{Name: req.GetName(), Set: fromSettings(req.GetSet()), Only: queueOrStream[req.GetStream()]}
	for _, name := range req.GetDisable() {
		setting, err := parseSetting(name)
		if err != nil {
			return nil, err
		}
		if v, given := cmd.Set[setting]; given && !v.Off {
			return nil, fsm.Refuse(fsm.Invalid, "the setting %s is both set and disabled; do one", setting)
		}
		cmd.Set[setting] = fsm.Value{Off: true}
	}
	for _, name := range req.GetRestore() {
		setting, err := parseSetting(name)
		if err != nil {
			return nil, err
		}
		cmd.Restore = append(cmd.Restore, setting)
	}
	_, err := do(ctx, b.node, cmd)
	return &api.UpdateQueueResponse{}, err
}
