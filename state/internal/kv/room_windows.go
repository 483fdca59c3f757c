package kv

import "golang.org/x/sys/windows"

func freeDescriptors(int64) (int64, error) { return unlimited, nil }

// freeOnDisk measures the room in dir. Windows limits only bytes.
func freeOnDisk(dir string) (room, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return room{}, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return room{bytes: int64(free), inodes: unlimited, descriptors: unlimited}, err
}
