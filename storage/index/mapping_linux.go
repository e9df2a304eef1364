package index

import "golang.org/x/sys/unix"

// adviseHugePages spares page faults and address translation where the file system can do it.
func adviseHugePages(data []byte) {
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // Without them the index is only slower.
}
