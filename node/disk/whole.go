package disk

import (
	"errors"
	"io"
	"io/fs"
)

// ReadFile returns all of a file.
func ReadFile(files FS, path string) ([]byte, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// WriteFile makes data the durable content of a file, in place, so a crash meanwhile can leave it torn.
// A new file's name is durable only after SyncFolder.
func WriteFile(files FS, path string, data []byte) error {
	file, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = files.Create(path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Sync(), file.Close())
}
