package disk

import (
	"fmt"
	"os"
	"path/filepath"
)

// openFile goes through a Root, since only that opens with FILE_SHARE_DELETE. Without it, an open file cannot be renamed.
func openFile(path string, flags int, mode os.FileMode) (*os.File, error) {
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	file, err := folder.OpenFile(filepath.Base(path), flags, mode)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", folder.Name(), err)
	}
	return file, nil
}
