package disk

import "golang.org/x/sys/windows"

// Space returns how many bytes of a folder's disk this user may still take, and the disk's size.
func Space(folder string) (free, total int64, err error) {
	name, err := windows.UTF16PtrFromString(folder)
	var available, size uint64
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, &size, nil)
	}
	return int64(available), int64(size), err
}
