package chdb

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeNPM puts an npm on the path that packs a small library and logs each call.
func fakeNPM(t *testing.T) (_ release, log string) {
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: "package/" + libraryName, Size: 6}))
	_, err := io.WriteString(archive, "engine")
	require.NoError(t, errors.Join(err, archive.Close(), zipped.Close()))

	dir := t.TempDir()
	const script = "#!/bin/sh\necho called >> \"$0.log\"\ncp \"$0.tgz\" lib.tgz\necho lib.tgz\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "npm"), []byte(script), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "npm.tgz"), tarball.Bytes(), 0o600))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	hash := sha512.Sum512(tarball.Bytes())
	return release{"lib", "sha512-" + base64.StdEncoding.EncodeToString(hash[:])}, filepath.Join(dir, "npm.log")
}

func TestInstallFetchesOnce(t *testing.T) {
	wanted, log := fakeNPM(t)
	path := filepath.Join(t.TempDir(), "cache", libraryName)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { assert.NoError(t, wanted.install(t.Context(), path, io.Discard)) })
	}
	callers.Wait()
	for file, want := range map[string]string{path: "engine", log: "called\n"} {
		got, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	assert.NoDirExists(t, path+".download")
}

func TestInstallRefusesAnotherHash(t *testing.T) {
	wanted, _ := fakeNPM(t)
	wanted.integrity = "sha512-other"
	path := filepath.Join(t.TempDir(), libraryName)
	assert.ErrorContains(t, wanted.install(t.Context(), path, io.Discard), "not the pinned")
	assert.NoFileExists(t, path)
}

func TestFindListsTheWays(t *testing.T) {
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv(pathVar, "")
	_, err := Find(t.Context(), nil)
	for _, way := range []string{"npm", pathVar, "beside this program", "--warehouse"} {
		assert.ErrorContains(t, err, way)
	}
}
