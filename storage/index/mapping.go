package index

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < recordAlignment+footerBytes {
		return nil, fmt.Errorf("%w: it has only %d bytes", ErrDamaged, info.Size())
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	adviseHugePages(data)
	return data, nil
}

func unmap(data []byte) error { return os.NewSyscallError("munmap", unix.Munmap(data)) }

// guarded runs work that reads a mapping. If the file has shrunk or changed underneath, the fault or
// the failed bounds check becomes an error.
func guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover(); {
		case cause == nil:
		case cause == any(ErrDamaged):
			err = ErrDamaged
		default:
			fault, ok := cause.(runtime.Error)
			if !ok {
				panic(cause)
			}
			err = fmt.Errorf("%w: %w", ErrDamaged, fault)
		}
	}()
	return work()
}
