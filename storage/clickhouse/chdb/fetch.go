package chdb

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/gzip"
)

const (
	libraryName = "libchdb.so" // on macOS too
	pathVar     = "CHDB_LIB_PATH"
	version     = "26.7.3-stable.1"
)

// release is an npm package that holds the library, with the hash of its tarball.
type release struct{ name, integrity string }

// releases is keyed by GOOS/GOARCH. Nothing is fetched for a platform that has no pinned hash.
var releases = map[string]release{
	"linux/amd64": {"@chdb/lib-linux-x64-gnu", "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="},
}

// Find returns the library's path: from CHDB_LIB_PATH, else beside the program, else in the user's
// cache, where it is fetched once. Progress may be nil.
func Find(ctx context.Context, progress io.Writer) (string, error) {
	if path := os.Getenv(pathVar); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("%s: %w", pathVar, err)
		}
		return path, nil
	}
	if program, err := os.Executable(); err == nil {
		if path := filepath.Join(filepath.Dir(program), libraryName); exists(path) {
			return path, nil
		}
	}
	if progress == nil {
		progress = io.Discard
	}
	path, err := cached(ctx, progress)
	if err != nil {
		return "", fmt.Errorf(`embedded ClickHouse needs %s (chDB %s), which could not be fetched: %w
Do one of these:
  - install npm, through which Lasso fetches it once
  - set %s to a copy of it
  - put a copy beside this program
  - use a ClickHouse server: --warehouse clickhouse://HOST:9000/DATABASE`, libraryName, version, err, pathVar)
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func cached(ctx context.Context, progress io.Writer) (string, error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	wanted, pinned := releases[platform]
	if !pinned {
		return "", fmt.Errorf("no download is pinned for %s", platform)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "lasso", "chdb-"+version+"-"+runtime.GOARCH, libraryName)
	if exists(path) {
		return path, nil
	}
	return path, wanted.install(ctx, path, progress)
}

// install puts the library at path, whole or not at all. Processes take turns.
func (r release) install(ctx context.Context, path string, progress io.Writer) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Fetching embedded ClickHouse (180 MB, once) into %s ", filepath.Dir(path))
	defer showActivity(progress)()

	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if exists(path) {
		return nil
	}

	// One fixed name, so that a killed download is cleared by the next.
	scratch := path + ".download"
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	tarball, err := r.download(ctx, scratch)
	if err != nil {
		return err
	}
	defer tarball.Close()
	if err := r.verify(tarball); err != nil {
		return err
	}
	unpacked := filepath.Join(scratch, libraryName)
	if err := unpack(tarball, unpacked); err != nil {
		return fmt.Errorf("unpack %s: %w", r.name, err)
	}
	return os.Rename(unpacked, path)
}

// showActivity writes a dot each second, as npm tells nothing of its progress.
func showActivity(progress io.Writer) (stop func()) {
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				fmt.Fprint(progress, ".")
			case <-done:
				return
			}
		}
	}()
	return func() {
		done <- struct{}{}
		fmt.Fprintln(progress)
	}
}

func (r release) download(ctx context.Context, dir string) (*os.File, error) {
	npm := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", r.name+"@"+version)
	npm.Dir, npm.WaitDelay = dir, time.Second
	var complaint bytes.Buffer
	npm.Stderr = &complaint
	name, err := npm.Output()
	if err != nil {
		return nil, fmt.Errorf("npm pack: %w %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	return os.Open(filepath.Join(dir, string(bytes.TrimSpace(name))))
}

// verify checks the tarball's hash and rewinds it.
func (r release) verify(tarball io.ReadSeeker) error {
	hash := sha512.New()
	if _, err := io.Copy(hash, tarball); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != r.integrity {
		return fmt.Errorf("the download of %s has hash %s, not the pinned %s", r.name, got, r.integrity)
	}
	_, err := tarball.Seek(0, io.SeekStart)
	return err
}

func unpack(tarball io.Reader, path string) error {
	plain, err := gzip.NewReader(tarball)
	if err != nil {
		return err
	}
	archive := tar.NewReader(plain)
	for {
		entry, err := archive.Next()
		if err != nil {
			return fmt.Errorf("look for %s: %w", libraryName, err)
		}
		if entry.Name == "package/"+libraryName {
			break
		}
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, archive)
	return errors.Join(err, file.Sync(), file.Close())
}
