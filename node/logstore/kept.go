package logstore

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
)

// copySpans passes the bytes of each span to take, after checking the record that they come from.
// They last only until take returns.
func (s *Store) copySpans(spans []message.Ref, take func(message.Ref, []byte) error) error {
	var (
		source    record
		buf, data []byte
		err       error
	)
	for _, span := range spans {
		if !covers(source.Ref, span) {
			if source, data, err = s.readRecord(span, &buf); errors.Is(err, ErrGone) {
				return fmt.Errorf("message %v is still needed, but %w", span, err)
			} else if err != nil {
				return err
			}
		}
		if err := take(span, data[span.Offset-source.Offset:][:span.Size]); err != nil {
			return err
		}
	}
	return nil
}

// A keptWriter writes fragments to a new kept file.
type keptWriter struct {
	draft
	buf []byte
}

func (s *Store) newKeptWriter(folder string) (*keptWriter, error) {
	d, err := s.newDraft(folder)
	if err != nil {
		return nil, err
	}
	d.file = disk.Gently(d.file)
	return &keptWriter{draft: d}, nil
}

func (w *keptWriter) addFragment(span message.Ref, data []byte) error {
	w.buf = appendRecord(w.buf, w.salt, record{Ref: span, kind: fragmentType}, data)
	if len(w.buf) < chunkBytes {
		return nil
	}
	return w.flush()
}

func (w *keptWriter) size() int64 { return w.end + int64(len(w.buf)) }

func (w *keptWriter) flush() error {
	err := w.add(w.buf)
	w.buf = w.buf[:0]
	return err
}

// finishKept makes the file durable, as all that is live of the entries from first to last.
func (s *Store) finishKept(w *keptWriter, first, last uint64) (fileName, error) {
	name := fileName{first, last, s.fileNumber.Add(1), keptFile}
	w.buf = appendEndMark(w.buf, w.salt, w.size())
	if err := w.flush(); err != nil {
		return name, errors.Join(err, w.close())
	}
	return name, w.publish(s.fs, name)
}
