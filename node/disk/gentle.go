package disk

import "errors"

// A sync of one file waits for whatever the file system is writing or freeing for others. On ext4, syncing 90 MiB at once
// held up the log's syncs for about 90 ms, and deleting as much for 30. So background work goes in steps of these sizes.
const (
	writeStep = 2 << 20
	freeStep  = 8 << 20
)

// Gently returns a file that syncs as it is written, so that its last sync has little left to do. One goroutine may write it.
func Gently(file File) File { return &gentleFile{File: file} }

type gentleFile struct {
	File
	unsynced int
}

func (f *gentleFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	if f.unsynced += n; err == nil && f.unsynced >= writeStep {
		f.unsynced, err = 0, f.Sync()
	}
	return n, err
}

// RemoveGently deletes a file a little at a time, so a crash meanwhile can leave it cut short.
func RemoveGently(files FS, path string) error {
	if file, err := files.Open(path); err == nil { // Otherwise Remove says what is wrong, if anything is.
		size, err := file.Size()
		for size -= freeStep; size > 0 && err == nil; size -= freeStep {
			err = errors.Join(file.Truncate(size), file.Sync())
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return files.Remove(path)
}
