package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func archiveOf(t *testing.T, manifest string, entries ...*tar.Header) *bytes.Buffer {
	var file bytes.Buffer
	zipper := gzip.NewWriter(&file)
	archive := tar.NewWriter(zipper)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: manifestName, Size: int64(len(manifest))}))
	_, err := archive.Write([]byte(manifest))
	require.NoError(t, err)
	for _, entry := range entries {
		require.NoError(t, archive.WriteHeader(entry))
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipper.Close())
	return &file
}

func TestABadBackupChangesNothing(t *testing.T) {
	for words, file := range map[string]*bytes.Buffer{
		"later release":                archiveOf(t, `{"format": 2}`),
		"not a backup":                 archiveOf(t, `{"format": 1}`),
		`"clickhouse/../../../x" has`:  archiveOf(t, `{"format": 1}`, &tar.Header{Name: "clickhouse/../../../x"}),
		`"clickhouse" has no place in`: archiveOf(t, `{"format": 1}`, &tar.Header{Name: "clickhouse", Typeflag: tar.TypeSymlink, Linkname: "../.."}),
	} {
		parent := t.TempDir()
		folder := filepath.Join(parent, "data")
		_, err := Restoration{Backup: file, Folder: folder}.Run(t.Context())
		assert.ErrorContains(t, err, words)
		assert.NoFileExists(t, filepath.Join(parent, "x"))
		left, err := os.ReadDir(folder)
		require.NoError(t, err)
		assert.Len(t, left, 1, "only the lock")
	}
}
