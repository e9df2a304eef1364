package measure

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func evict(file *os.File) error {
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}
