package measure

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Cache reads the files under a folder, as a virtual machine may take idle ones out of its page cache.
func Cache(dir string) error { return eachFile(dir, readThrough) }

// Evict takes the files under a folder out of the page cache, and reports whether the system can.
func Evict(dir string) (bool, error) {
	err := eachFile(dir, evict)
	if errors.Is(err, errors.ErrUnsupported) {
		return false, nil
	}
	return err == nil, err
}

var discarded = make([]byte, 256<<10)

func readThrough(file *os.File) (err error) {
	for err == nil {
		_, err = file.Read(discarded)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// eachFile passes over files that go meanwhile, as ClickHouse's old parts do.
func eachFile(dir string, visit func(*os.File) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var file *os.File
			if file, err = os.Open(path); err == nil {
				err = errors.Join(visit(file), file.Close())
			}
		}
		if path != dir && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
