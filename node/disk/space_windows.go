package disk

import "golang.org/x/sys/windows"

// Space implements FS.
func (OS) Space(folder string) (free, total int64, err error) {
	name, err := windows.UTF16PtrFromString(folder)
	var available, size uint64
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, &size, nil)
	}
	return int64(available), int64(size), err
}
