package fsm

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

func encode[T any](value *T, code func(*wire.Coder, *T)) []byte {
	c := wire.Writer(nil)
	code(&c, value)
	return c.Written()
}

func TestStoredNumbersStay(t *testing.T) {
	commands := []Command{
		0: &Barrier{}, 1: &Announce{}, 2: &Initialize{}, 3: &EndSession{}, 4: &Release{}, 5: &Disconnect{},
		6: &Unsubscribe{}, 7: &Unwatch{}, 8: &Connect{}, 9: &UpdateUser{}, 10: &CreateVHost{}, 11: &DeleteVHost{},
		12: &CreateUser{}, 13: &DeleteUser{}, 14: &Grant{}, 15: &Revoke{}, 16: &RetryParked{}, 17: &DiscardParked{},
		18: &DeclareExchange{}, 19: &DeleteExchange{}, 20: &DeclareQueue{}, 21: &PurgeQueue{}, 22: &DeleteQueue{},
		23: &Bind{}, 24: &Unbind{}, 25: &Publish{}, 26: &Subscribe{}, 27: &StopConsumer{}, 28: &Get{}, 29: &Settle{},
		30: &Prepare{}, 31: &Decide{}, 32: &Postpone{}, 33: &Watch{}, 34: &ForwardDeadLetters{},
		35: &SetPolicy{}, 36: &DeletePolicy{}, 37: &UpdateQueue{}, 38: &PauseQueue{}, 39: &Extend{}, 40: &Redrive{}, 41: &Reschedule{},
		42: &DeclareStream{}, 43: &JoinGroup{}, 44: &LeaveGroup{}, 45: &CommitOffsets{}, 46: &RewindGroup{}, 47: &DeleteGroup{},
		48: &Reminded{}, 49: &CheckQueue{}, 50: &LimitShare{}, 51: &SetAlarm{}, 52: &CreateAccessKey{}, 53: &DeleteAccessKey{},
		54: &SetQuota{},
		55: &SetStanding{}, 56: &ForgetNode{}, 57: &Finalize{},
		58: &AskDigests{}, 59: &TellDigest{},
		60: &DeclareTopic{}, 61: &Append{}, 62: &Enrol{}, 63: &Tell{}, 64: &StoreOffsets{}, 65: &StartGroup{}, 66: &LockPartitions{},
		67: &LimitUnacked{},
		68: &ParkLost{},
		69: &CloseConnections{},
		70: &PutUser{}, 71: &PutVHost{}, 72: &GrantTopic{}, 73: &ClearTopic{}, 74: &SetLimit{}, 75: &CountChannels{},
		76: &SendAway{},
		77: &SetClusterName{},
		78: &Import{}, 79: &Preload{}, 80: &MoveIn{},
	}
	if len(commands) != len(kinds) {
		t.Errorf("there are %d kinds of command, and %d are pinned here", len(kinds), len(commands))
	}
	for number, cmd := range commands {
		if int(kindOf(cmd)) != number {
			t.Errorf("%T is stored as %d, want %d", cmd, kindOf(cmd), number)
		}
	}
	codes := []Code{Invalid, TooLarge, Unauthenticated, Forbidden, NotFound, Conflict, Locked, Unroutable, Unavailable, OutcomeUnknown, Full, TimedOut, InUse, Held}
	if !slices.Equal(codes, []Code{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}) {
		t.Errorf("the codes are stored as %v", codes)
	}
	reasons := []discardReason{
		discardUnroutable, discardRejected, discardPurged, discardQueueDeleted, discardRolledBack, discardParked,
		discardExpired, discardOverflowed, discardCycle, discardDuplicate, discardCancelled, discardRetention,
	}
	if !slices.Equal(reasons, []discardReason{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}) {
		t.Errorf("the reasons for discards are stored as %v", reasons)
	}
	settings := strings.Fields(`message-ttl expires max-length max-length-bytes overflow dead-letter-exchange dead-letter-key max-priority
		single-active-consumer delivery-limit consumer-timeout retry-delay retry-max-delay dedupe-window dedupe-max-ids max-age alternate-exchange`)
	for setting := range settingCount {
		if int(setting) >= len(settings) || setting.String() != settings[setting] {
			t.Errorf("the setting %s is stored as %d", setting, setting)
		}
	}
}

// fillFields gives every exported field a value that is not zero, and numbers one that no other has.
func fillFields(v reflect.Value, count *uint8) {
	*count++
	switch {
	case v.Type() == reflect.TypeFor[Setting]():
		v.SetUint(uint64(Setting(*count) % settingCount))
	case v.Type() == reflect.TypeFor[Definable]():
		v.Set(reflect.ValueOf(&Grant{}))
		fillFields(v.Elem().Elem(), count)
	case v.Kind() == reflect.Pointer: // An Atomic excludes the other fields, and has its own test.
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fillFields(key, count)
		fillFields(value, count)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			// Headers have their own rules, and their own tests.
			if field := v.Type().Field(i); field.IsExported() && field.Type != reflect.TypeOf(Binding{}.Headers) {
				fillFields(v.Field(i), count)
			}
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillFields(v.Index(0), count)
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat("x", int(*count)))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(*count).Convert(v.Type()))
	}
}

func TestEveryFieldOfEveryCommandIsStored(t *testing.T) {
	for _, info := range kinds {
		want, got := info.make(), info.make()
		fillFields(reflect.ValueOf(want).Elem(), new(uint8))
		w := wire.Writer(nil)
		want.code(&w)
		r := wire.Reader(w.Written())
		got.code(&r)
		switch got := got.(type) {
		case *Publish:
			got.Publishings[0].offset = 0
		case *Append:
			got.Publishings[0].offset = 0
		case *Tell:
			got.offset = 0
		case *Prepare:
			got.Publishings[0].offset = 0
		case *ForwardDeadLetters:
			got.Letters[0].offset = 0
		case *MoveIn:
			got.Messages[0].offset = 0
		case *Redrive:
			got.Moves[0].offset = 0
		}
		if r.Err() != nil || r.More() || !reflect.DeepEqual(got, want) {
			t.Errorf("read %#v (%v), want %#v", got, r.Err(), want)
		}
	}
}

// A row's bytes are as a release stored them, and never change. Its JSON follows a field that is added or renamed.
func TestStoredCommandsKeepTheirMeaning(t *testing.T) {
	table, err := os.ReadFile("testdata/commands.tsv")
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")
	for number, info := range kinds {
		cmd := info.make()
		if number >= len(rows) {
			fillFields(reflect.ValueOf(cmd).Elem(), new(uint8))
			w := wire.Writer(nil)
			cmd.code(&w)
			t.Errorf("add a row:\n%s", commandRow(t, cmd, w.Written()))
			continue
		}
		stored, err := hex.DecodeString(strings.Split(rows[number], "\t")[1])
		r := wire.Reader(stored)
		if cmd.code(&r); err != nil || r.Err() != nil || r.More() || commandRow(t, cmd, stored) != rows[number] {
			t.Errorf("read (%v, %v)\n%s\nwant\n%s", err, r.Err(), commandRow(t, cmd, stored), rows[number])
		}
	}
}

func commandRow(t *testing.T, cmd Command, stored []byte) string {
	fields, err := json.Marshal(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s\t%x\t%s", reflect.TypeOf(cmd).Elem().Name(), stored, fields)
}

func TestAtomicIsStoredInAMessagesPlace(t *testing.T) {
	inner := Publishing{Carried: Carried{Message: []byte("m"), offset: 12}, Schedule: Schedule{Delay: 3}}
	for _, test := range []struct {
		Publishing
		stored []byte
	}{
		{Publishing{}, []byte{3, 0, 0, 0, 0, 0}},
		{Publishing{Atomic: &Atomic{[]Publishing{inner}, []Settle{{Consumer: 7, Ack: []Tag{1, 2}, Retry: []Tag{4}, RetryAfter: 5}}}}, []byte{
			3, 0, 0, 0, 0, 1, // No schedule and no message, but an Atomic.
			1, 3, 0, 6, 0, 1, 'm', // Its messages.
			1, 12, 7, 2, 1, 0, 0, 0, 0, 1, 4, 0, 10, 0, // Its settlements.
		}},
	} {
		if got := encode(&test.Publishing, codePublishingOrAtomic); !bytes.Equal(got, test.stored) {
			t.Errorf("%+v is stored as %v, want %v", test.Atomic, got, test.stored)
		}
		var got Publishing
		c := wire.Reader(test.stored)
		if codePublishingOrAtomic(&c, &got); c.Err() != nil || c.More() || fmt.Sprint(got.Atomic) != fmt.Sprint(test.Atomic) {
			t.Errorf("read %+v (%v), want %+v", got.Atomic, c.Err(), test.Atomic)
		}
	}
}

func TestTagsAreStoredAsRuns(t *testing.T) {
	tags := []Tag{9, 9, 8, math.MaxUint64, 0}
	for tag := range Tag(1000) {
		tags = append(tags, 1_000_000+tag)
	}
	stored := encode(&tags, codeTags)
	var got []Tag
	c := wire.Reader(stored)
	if codeTags(&c, &got); c.Err() != nil || c.More() || !slices.Equal(got, tags) || len(stored) > 50 {
		t.Errorf("%d bytes are read as %v (%v)", len(stored), got, c.Err())
	}
}

// FuzzParseIDs demands that an id has one spelling, so that no other text can name a message.
func FuzzParseIDs(f *testing.F) {
	for _, text := range []string{"", "1", "1-2", "01-2", "+1-2", "1-2-3", " 1-2", "1-2\n", "-1-2", "1_0-2", "1-18446744073709551616"} {
		f.Add(text)
		f.Add("ferry-3-" + text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseParkedID(text); err == nil && id.String() != text || err != nil && (CodeOf(err) != Invalid || id != ParkedID{}) {
			t.Errorf("%q is read as %v (%v)", text, id, err)
		}
		if ticket, ok := ParseTicket(text); ok && ticket.String() != text || !ok && ticket != (Ticket{}) {
			t.Errorf("%q is read as %v (%v)", text, ticket, ok)
		}
	})
}

func TestIDsAreReadAsWritten(t *testing.T) {
	for text, want := range map[string]ParkedID{"0-0": {}, "12-3456": {12, 3456}, "1-18446744073709551615": {1, math.MaxUint64}} {
		if got, err := ParseParkedID(text); got != want || err != nil {
			t.Errorf("%q is read as %v (%v), want %v", text, got, err, want)
		}
	}
	want := Ticket{startOfTests, message.Ref{Index: math.MaxUint64, Offset: math.MaxUint32}}
	if got, ok := ParseTicket("ferry-1893456000000-18446744073709551615-4294967295"); got != want || !ok {
		t.Errorf("a ticket is read as %v (%v), want %v", got, ok, want)
	}
}

func TestUnreadableEntryIsAnError(t *testing.T) {
	withCommand := func(record ...byte) []byte {
		return AppendBatch(EntryHeader(Stamp{}), append(StartBatch(nil, SessionID{"n1", 1}, 1), record...))
	}
	for name, data := range map[string][]byte{
		"empty":                  nil,
		"a newer format":         {entryFormat + 1},
		"a newer command":        withCommand(1, byte(len(kinds))),
		"a kind beyond one byte": withCommand(2, 0x80, 2),
		"a command cut short":    withCommand(5, 0),
	} {
		if _, err := New().Apply(Entry{Index: 7, Data: data}); err == nil || !strings.Contains(err.Error(), "entry 7") {
			t.Errorf("%s: got %v, want an error that names the entry", name, err)
		}
	}
}

// busyCluster has run some random commands.
func busyCluster(tb testing.TB, seed uint64) generator {
	g := newGenerator(newCluster(tb), seed)
	for range 100 {
		g.disturb()
		g.commit(g.crowd()...)
	}
	return g
}

func TestDamagedSnapshotIsAnError(t *testing.T) {
	whole := busyCluster(t, 1).state.Snapshot().Encode()
	for i := range whole {
		if _, err := Restore(whole[:i]); err == nil {
			t.Fatalf("the first %d of %d bytes were restored", i, len(whole))
		}
		changed := bytes.Clone(whole)
		changed[i] ^= 1
		if _, err := Restore(changed); err == nil {
			t.Fatalf("a snapshot with byte %d changed was restored", i)
		}
	}
	if _, err := Restore([]byte{byte(NewestVersion + 1)}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gives %v, want advice to upgrade", err)
	}
}

// FuzzApply applies any entry to a busy state, which must stay sound.
func FuzzApply(f *testing.F) {
	g := busyCluster(f, 1)
	start := g.state.Snapshot().Encode()
	g.temper = hostile // The state has busy queues, and the corpus has every command.
	for range 200 {
		r, _ := g.request()
		f.Add(AppendBatch(EntryHeader(g.stamp), AppendCommand(StartBatch(nil, SessionID{"new", 1}, 1), r.caller, r.cmd)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Restore(start)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.Apply(Entry{Index: 1000, Term: 1, Data: data}); err == nil {
			restored(t, s)
			// A node reads a delayed message's id from its log. One that is made up here leaves a stale name, which finds nothing.
			for _, v := range s.vhosts {
				v.delayed.byID = rows{}
			}
			checkInvariants(t, s)
		}
	})
}

// FuzzRestore gives its input a right checksum, to reach the code behind it.
func FuzzRestore(f *testing.F) {
	for seed := range uint64(4) {
		whole := busyCluster(f, seed).state.Snapshot().Encode()
		f.Add(whole[:len(whole)-crc32.Size])
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		if s, err := Restore(slices.Concat(data, checksum(data))); err == nil {
			snap := s.Snapshot()
			snap.VisitRefs(func(message.Ref) {})
			snap.Encode()
		}
	})
}
