package client

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ferrymq/ferry/api"
)

// Settings is a list of settings. In JSON it is an object, with times such as "1m30s".
type Settings []Setting

// Get returns the setting with this name, and reports whether there is one.
func (s Settings) Get(name SettingName) (Setting, bool) {
	for _, setting := range slices.Backward(s) {
		if setting.name == name {
			return setting, true
		}
	}
	return Setting{}, false
}

// A Configuration is the settings that are in force, and where they come from.
//
// A live change outranks the declaration and the policy. Between those two, the lower limit wins for the TTL, expiry,
// lengths, age, delivery limit and consumer timeout, and the declaration for the rest. An operator policy caps all three.
type Configuration struct {
	Effective Settings `json:"effective"`
	// Declared is what declarations are compared with.
	Declared Settings `json:"declared"`
	// Policy names the policy that applies, if any does.
	Policy string `json:"policy,omitempty"`
	// OperatorPolicy names the operator policy that applies, if any does, and Capped the settings that have its values.
	OperatorPolicy string        `json:"operator_policy,omitempty"`
	Capped         []SettingName `json:"capped,omitempty"`
	// Changed names the settings that were changed or disabled live.
	Changed []SettingName `json:"changed,omitempty"`
}

// A Source is where a setting's value comes from.
type Source string

// The sources.
const (
	SourceDefault        Source = "default"
	SourceDeclaration    Source = "declaration"
	SourcePolicy         Source = "policy"
	SourceUpdate         Source = "update"
	SourceOperatorPolicy Source = "operator policy"
)

// Source says where a setting's value comes from.
func (c Configuration) Source(name SettingName) Source {
	effective, set := c.Effective.Get(name)
	switch {
	case slices.Contains(c.Capped, name):
		return SourceOperatorPolicy
	case slices.Contains(c.Changed, name):
		return SourceUpdate
	case set && slices.Contains(c.Declared, effective):
		return SourceDeclaration
	case set && c.Policy != "":
		return SourcePolicy
	default:
		return SourceDefault
	}
}

// A Change is what [Queue.Update] takes: any [Setting], [Disable] or [Restore].
type Change interface {
	applyToUpdate(*api.UpdateQueueRequest)
}

type change func(*api.UpdateQueueRequest)

func (c change) applyToUpdate(r *api.UpdateQueueRequest) { c(r) }

// Disable switches a setting off, whatever the declaration and the policy say.
func Disable(name SettingName) Change {
	return change(func(r *api.UpdateQueueRequest) { r.Disable = append(r.Disable, string(name)) })
}

// Restore undoes the live changes to a setting, which hands it back to the declaration and the policy.
func Restore(name SettingName) Change {
	return change(func(r *api.UpdateQueueRequest) { r.Restore = append(r.Restore, string(name)) })
}

// Update changes the settings of the running queue, and reaches the messages that it has.
// Applications may go on declaring it as it was.
func (q Queue) Update(ctx context.Context, changes ...Change) error {
	return q.conn.update(ctx, &api.UpdateQueueRequest{Name: q.name}, changes)
}

// update changes a queue or a stream.
func (c *Conn) update(ctx context.Context, request *api.UpdateQueueRequest, changes []Change) error {
	for _, change := range changes {
		change.applyToUpdate(request)
	}
	if err := checkSettings(request.GetSet()); err != nil {
		return err
	}
	_, err := call(ctx, c, idempotent, (*link).UpdateQueue, request)
	return err
}

// checkSettings refuses a negative count, which the API would carry as a huge one. The node judges the rest.
func checkSettings(settings *api.Settings) (err error) {
	settings.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Kind() == protoreflect.Uint64Kind && value.Uint() > math.MaxInt64 {
			err = failf(ErrInvalid, "%s is %d; give 0 or more", field.Name(), int64(value.Uint()))
		}
		return err == nil
	})
	return err
}

func (s Settings) toAPI() (settings *api.Settings, err error) {
	for _, setting := range s {
		settings = setting.addTo(settings)
	}
	return settings, checkSettings(settings)
}

// settingsFromAPI keeps the API's order.
func settingsFromAPI(settings *api.Settings) (list Settings) {
	m := settings.ProtoReflect()
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); m.Has(field) {
			list = append(list, settingFromAPI(field, m.Get(field)))
		}
	}
	return list
}

func configurationFromAPI(c *api.Configuration) Configuration {
	configuration := Configuration{Effective: settingsFromAPI(c.GetEffective()), Declared: settingsFromAPI(c.GetDeclared()), Policy: c.GetPolicy()}
	configuration.OperatorPolicy = c.GetOperatorPolicy()
	for _, name := range c.GetCapped() {
		configuration.Capped = append(configuration.Capped, SettingName(name))
	}
	for _, name := range c.GetChanged() {
		configuration.Changed = append(configuration.Changed, SettingName(name))
	}
	return configuration
}

// MarshalJSON gives counts as numbers, a switch as a boolean, and the rest as [Setting.Text] does.
func (s Settings) MarshalJSON() ([]byte, error) {
	settings, err := s.toAPI()
	if err != nil {
		return nil, err
	}
	object := map[SettingName]json.RawMessage{}
	for _, setting := range settingsFromAPI(settings) {
		value := []byte(setting.Text())
		if kind := setting.name.kind(); kind != protoreflect.Uint64Kind && kind != protoreflect.BoolKind {
			value, _ = json.Marshal(setting.Text()) // Every string has a JSON form.
		}
		object[setting.name] = value
	}
	return json.Marshal(object)
}

// UnmarshalJSON reads what MarshalJSON gives.
func (s *Settings) UnmarshalJSON(encoded []byte) error {
	var object map[SettingName]json.RawMessage
	if err := json.Unmarshal(encoded, &object); err != nil {
		return err
	}
	var list Settings
	for name, value := range object {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		setting, err := parseSetting(name, text)
		if err != nil {
			return failf(ErrInvalid, "setting %.64q: %v", name, err)
		}
		list = append(list, setting)
	}
	settings, err := list.toAPI()
	*s = settingsFromAPI(settings)
	return err
}

// parseSetting reads what Setting.Text gives.
func parseSetting(name SettingName, text string) (Setting, error) {
	switch name.kind() {
	case protoreflect.MessageKind:
		d, err := time.ParseDuration(text)
		return numeric(name, d), err
	case protoreflect.Uint64Kind:
		n, err := strconv.ParseInt(text, 10, 64)
		return numeric(name, n), err
	case protoreflect.EnumKind:
		overflow, err := ParseOverflow(text)
		return numeric(name, overflow), err
	case protoreflect.BoolKind:
		on, err := strconv.ParseBool(text)
		return settingFromAPI(name.field(), protoreflect.ValueOfBool(on)), err
	case protoreflect.StringKind:
		return Setting{name: name, text: text}, nil
	default:
		return Setting{}, failf(ErrInvalid, "there is no such setting")
	}
}
