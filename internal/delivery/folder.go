package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lasso/internal/export"
	"lasso/internal/fault"
	"lasso/query"
	"lasso/storage"
	"lasso/storage/state"
)

const manifestName = "manifest.json"

// toFolder writes FOLDER/DATASET/EXPORT under a hidden name, and renames it once it is whole.
func (d *delivery) toFolder(ctx context.Context) error {
	parent := filepath.Join(d.to.Folder, d.row.Dataset)
	err := d.publishIn(ctx, parent)
	if problem, ok := errors.AsType[*fs.PathError](err); ok && strings.HasPrefix(problem.Path, filepath.Clean(d.to.Folder)) {
		return fault.New(fault.Unavailable, codeFailed, "destination %q cannot be written: %v", d.to.name, problem.Err)
	}
	return err
}

func (d *delivery) publishIn(ctx context.Context, parent string) error {
	final, hidden := filepath.Join(parent, d.row.Export), "."+d.row.Export+"-"
	if err := os.MkdirAll(parent, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.Name() == d.row.Export { // An instance died just after the rename.
			return nil
		}
		if strings.HasPrefix(entry.Name(), hidden) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(parent, entry.Name())))
		}
	}
	staging := filepath.Join(parent, hidden+state.NewID())
	if err = errors.Join(err, os.Mkdir(staging, 0o750)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := d.stage(ctx, staging); err != nil {
		return err
	}
	if err := os.Rename(staging, final); err != nil {
		return err
	}
	return export.SyncPath(parent)
}

func create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
}

func (d *delivery) stage(ctx context.Context, staging string) error {
	manifest, next := d.export.Manifest(), progress{Status: Status{Destination: d.row.Destination, Job: d.row.Job}}
	manifest.Files, manifest.EscapedCells = []export.File{}, 0
	for index, part := range d.export.Parts {
		if !delivered(part) {
			continue
		}
		places, suppressed, err := d.writePart(ctx, staging, index, &part)
		if err != nil {
			return err
		}
		next.Batches, next.Rows, next.Skipped = next.Batches+1, next.Rows+part.Rows, next.Skipped+places-part.Rows
		if err := d.save(ctx, next, suppressed, nil); err != nil {
			return err
		}
		manifest.Files, manifest.EscapedCells = append(manifest.Files, part.File), manifest.EscapedCells+part.Escaped
	}
	manifest.Rows = next.Rows
	file, err := create(filepath.Join(staging, manifestName))
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(manifest), file.Sync(), file.Close(), export.SyncPath(staging))
}

func (d *delivery) writePart(ctx context.Context, staging string, index int, part *export.Part) (places int64, suppressed query.IDs, _ error) {
	file, err := create(filepath.Join(staging, part.Name))
	if err != nil {
		return 0, nil, err
	}
	err = d.export.Render(file, part, func(yield func(*storage.Batch) error) error {
		return d.exports.Runs(ctx, d.export, index, func(run *export.Run) error {
			kept, more, err := d.sift(ctx, part.Group, run)
			if err != nil {
				return err
			}
			places, suppressed = places+int64(run.Places()), append(suppressed, more...)
			return yield(&kept.Batch)
		})
	})
	return places, suppressed, errors.Join(err, file.Sync(), file.Close())
}
