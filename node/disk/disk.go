// Package disk is the little of a file system that a node needs, so that tests can put a failing one in its place.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"
)

// An FS holds files in folders. A change to a folder's names is durable only after SyncFolder.
type FS interface {
	// Create makes a file that only its owner can read. The path must be free.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// Append opens an existing file for durable writes from offset on.
	Append(path string, offset int64, caching Caching) (Appender, error)
	// MakeFolder makes a folder that only its owner can enter, and any missing parents.
	MakeFolder(path string) error
	// List returns what a folder holds, sorted by name.
	List(path string) ([]Entry, error)
	// Rename atomically renames a file or folder within its folder.
	Rename(from, to string) error
	// Remove deletes a file, or a folder with all that it holds. A missing path is no error.
	Remove(path string) error
	SyncFolder(path string) error
	// Space returns how many bytes of a folder's disk this user may still take, and the disk's size.
	Space(folder string) (free, total int64, err error)
}

// An Entry is a name in a folder.
type Entry struct {
	Name string
	Size int64
}

// A File is safe for concurrent use, and may be renamed or removed while it is open. Its bytes and size are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Allocate grows the file to size with zeros, reserving the space where the system can.
	Allocate(size int64) error
	Truncate(size int64) error
	Sync() error
	Size() (int64, error)
	// Evict asks the system to forget its cached copy of some bytes, so that the next read is of the disk itself.
	Evict(offset, size int64)
}

// IsDamage reports whether an error says that a file is missing or unreadable, rather than that the node may not read it.
func IsDamage(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) }

// OS is the operating system's FS.
type OS struct{}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

// Create implements FS.
func (OS) Create(path string) (File, error) { return open(path, os.O_CREATE|os.O_EXCL) }

// Open implements FS.
func (OS) Open(path string) (File, error) { return open(path, 0) }

func open(path string, flags int) (File, error) {
	file, err := openFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// MakeFolder implements FS.
func (OS) MakeFolder(path string) error { return os.MkdirAll(path, 0o700) }

// List implements FS.
func (OS) List(path string) ([]Entry, error) {
	found, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(found))
	for i, entry := range found {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		entries[i] = Entry{entry.Name(), info.Size()}
	}
	return entries, nil
}

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.RemoveAll(path) }

// SyncFolder implements FS.
func (OS) SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows refuses to sync a folder.
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	return folder.Sync()
}
