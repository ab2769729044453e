package logstore

import (
	"bytes"
	"testing"

	"github.com/ferrymq/ferry/message"
)

func FuzzFile(f *testing.F) {
	const s = salt(7)
	whole, kept := fileHeader(s), fileHeader(s)
	for index := uint64(1); index <= 3; index++ {
		whole = appendRecord(whole, s, record{Ref: message.Ref{Index: index}, write: int64(len(whole))}, []byte("entry"))
		kept = appendRecord(kept, s, record{Ref: message.Ref{Index: index, Offset: 9}, kind: fragmentType}, []byte("part"))
	}
	f.Add(whole, true)
	f.Add(appendEndMark(kept, s, int64(len(kept))), true)
	f.Add(whole[:len(whole)-1], false)

	// Whatever is accepted is in order and can be found, and lies in the file unless that is damaged.
	f.Fuzz(func(t *testing.T, data []byte, mendChecksums bool) {
		if mendChecksums {
			data = mend(data)
		}
		for _, name := range []fileName{tailName(1, 1), {1, 3, 1, sealedFile}, {1, 3, 1, keptFile}} {
			for _, checkData := range []bool{false, true} {
				found, err := (&scanner{file: bytes.NewReader(data), name: name, size: int64(len(data)), checkData: checkData}).scan()
				if err != nil {
					continue
				}
				for i, at := range found.records {
					_, ok := found.find(at.Ref)
					inOrder := i == 0 || follows(found.records[i-1].Ref, at.Ref)
					if !ok || !inOrder || found.damage == nil && at.end() > int64(len(data)) || at.Index < name.first || at.Index > name.last {
						t.Fatalf("%v: accepted %+v", name, at)
					}
				}
			}
		}
	})
}

// mend gives each record's header the right checksum, so that the fuzzer gets past them.
func mend(data []byte) []byte {
	data = bytes.Clone(data)
	for at := int64(fileHeaderBytes); at+recordHeaderBytes <= int64(len(data)); {
		header := data[at : at+recordHeaderBytes]
		appendChecksum(header[:recordHeaderBytes-4], 0)
		at += recordHeaderBytes + int64(le.Uint32(header[36:]))
	}
	return data
}
