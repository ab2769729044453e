package folder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"

	"github.com/ferrymq/ferry/node/disk"
)

// The record is stored twice, one copy after the other. So a crash can tear only one, and one that is damaged is made good.
var recordFiles = [2]string{"node.1", "node.2"}

// recordPadding keeps a copy's size steady, since a sync that changes it costs a journal commit.
const recordPadding = 4096

var errNoRecord = errors.New("both node.1 and node.2 are missing or damaged")

// encodeRecord returns a line with a checksum, and then the JSON that it covers.
func encodeRecord(r Record) []byte {
	text, _ := json.Marshal(r) // A Record always encodes.
	text = append(text, bytes.Repeat([]byte{' '}, recordPadding-(len(text)+len(checksumLine(nil)))%recordPadding)...)
	return append(checksumLine(text), text...)
}

func checksumLine(text []byte) []byte { return fmt.Appendf(nil, "%08x\n", crc32.ChecksumIEEE(text)) }

func (f *Folder) writeCopies(stored []byte, names ...string) error {
	for _, name := range names {
		if err := disk.WriteFile(f.files, filepath.Join(f.dir, name), stored); err != nil {
			return err
		}
	}
	return nil
}

// readRecord takes the first sound copy, which is never the older, and makes the other match it.
func (f *Folder) readRecord() (r Record, err error) {
	for i, name := range recordFiles {
		stored, err := disk.ReadFile(f.files, filepath.Join(f.dir, name))
		if err != nil && !disk.IsDamage(err) {
			return r, err
		}
		_, text, _ := bytes.Cut(stored, []byte{'\n'})
		if err != nil || len(text) == 0 || !bytes.HasPrefix(stored, checksumLine(text)) {
			continue
		}
		var header struct{ Format int }
		if err := json.Unmarshal(text, &header); err == nil && header.Format > Format {
			return r, fmt.Errorf("it has format %d and this version reads %d; run the version that wrote it, or a newer one", header.Format, Format)
		}
		if err := json.Unmarshal(text, &r); err != nil {
			return r, fmt.Errorf("%s: %w; %s", name, err, Remedy)
		}
		// The sound copy goes first, as a killed process may have left it unsynced.
		return r, errors.Join(f.writeCopies(stored, name, recordFiles[1-i]), f.files.SyncFolder(f.dir))
	}
	return r, errNoRecord
}
