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
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
}

// stagedPart is a part as it has been written to the folder.
type stagedPart struct {
	export.Part
	places int64 // that it was made with
	source int64 // the rows of the export's own part at the time
}

// mostRestagings lets a delivery end while erasures keep coming.
const mostRestagings = 5

// stage writes the parts, and again those of which someone is erased meanwhile.
func (d *delivery) stage(ctx context.Context, staging string) error {
	staged := make([]*stagedPart, len(d.export.Parts))
	d.Batches, d.Rows, d.Skipped = 0, 0, 0
	for range 1 + mostRestagings {
		if err := d.stageStale(ctx, staging, staged); err != nil {
			return err
		}
		now, err := d.exports.Revise(ctx, d.row.Dataset, d.row.Export)
		if err != nil {
			return err
		}
		if now == nil || now.Revision == d.export.Revision {
			break
		}
		d.export = now
	}
	return d.writeManifest(staging, staged)
}

func (d *delivery) stageStale(ctx context.Context, staging string, staged []*stagedPart) error {
	for index, part := range d.export.Parts {
		old, next := staged[index], d.progress
		if !delivered(part) || old != nil && old.source == part.Rows {
			continue
		}
		if old != nil {
			next.Batches, next.Rows, next.Skipped = next.Batches-1, next.Rows-old.Rows, next.Skipped-(old.places-old.Rows)
		}
		written := &stagedPart{Part: part, source: part.Rows}
		suppressed, err := d.writePart(ctx, staging, index, written)
		if err != nil {
			return err
		}
		next.Batches, next.Rows, next.Skipped = next.Batches+1, next.Rows+written.Rows, next.Skipped+written.places-written.Rows
		if err := d.save(ctx, next, suppressed, nil); err != nil {
			return err
		}
		staged[index] = written
	}
	return nil
}

func (d *delivery) writeManifest(staging string, staged []*stagedPart) error {
	manifest := d.export.Manifest()
	manifest.Rows, manifest.Files, manifest.EscapedCells = d.Rows, []export.File{}, 0
	for _, part := range staged {
		if part != nil {
			manifest.Files, manifest.EscapedCells = append(manifest.Files, part.File), manifest.EscapedCells+part.Escaped
		}
	}
	file, err := create(filepath.Join(staging, manifestName))
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(manifest), file.Sync(), file.Close(), export.SyncPath(staging))
}

func (d *delivery) writePart(ctx context.Context, staging string, index int, part *stagedPart) (suppressed query.IDs, _ error) {
	file, err := create(filepath.Join(staging, part.Name))
	if err != nil {
		return nil, err
	}
	err = d.export.Render(file, &part.Part, func(yield func(*storage.Batch) error) error {
		return d.exports.Runs(ctx, d.export, index, func(run *export.Run) error {
			kept, more, err := d.sift(ctx, part.Group, run)
			if err != nil {
				return err
			}
			part.places, suppressed = part.places+int64(run.Places()), append(suppressed, more...)
			return yield(&kept.Batch)
		})
	})
	return suppressed, errors.Join(err, file.Sync(), file.Close())
}
