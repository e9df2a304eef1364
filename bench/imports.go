package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"lasso/bench/dataset"
	"lasso/internal/tabular"
)

const importProfiles = 2_000_000

// imports times `lasso import` of the same profiles in each format, each into a new server.
func (r *run) imports(ctx context.Context) error {
	profiles := min(r.profiles, importProfiles)
	dir := filepath.Join(r.dir, fmt.Sprintf("imports_%d_%d", profiles, r.seed))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var rows [][]string
	for _, file := range []struct {
		name   string
		format tabular.Format
		flags  []string
	}{
		{"CSV", tabular.CSV, []string{"--multi=interest"}},
		{"CSV, strict=true", tabular.CSV, []string{"--multi=interest", "--strict"}},
		{"JSON Lines", tabular.JSONLines, nil},
		{"Parquet", tabular.Parquet, nil},
	} {
		path := filepath.Join(dir, "profiles."+string(file.format))
		if err := generate(ctx, path, file.format, dataset.Standard(profiles, r.seed)); err != nil {
			return err
		}
		took, err := r.importAnew(ctx, dir, profiles, append(file.flags, path))
		if err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
		rows = append(rows, []string{file.name, size(fileSize(path)), seconds(took.imported), seconds(took.lasso()),
			grouped(int(time.Duration(profiles) * time.Second / took.lasso())), size(took.peakMemory)})
	}
	r.page.heading(3, "`lasso import` of %s profiles", grouped(profiles))
	r.page.table([]string{"Format", "File", "Imported", "Index ready", "Profiles a second", "Server's peak memory"}, rows...)
	return nil
}

func (r *run) importAnew(ctx context.Context, dir string, profiles int, arguments []string) (took loadTimes, err error) {
	if err := os.RemoveAll(filepath.Join(dir, serverData)); err != nil {
		return took, err
	}
	s, err := r.serve(ctx, dir)
	if err != nil {
		return took, err
	}
	defer s.stop()
	err = inOrder(
		timed(&took.imported, func() error { _, err := r.runClient(ctx, s, "import", arguments...); return err }),
		timed(&took.indexed, func() error {
			description, err := s.awaitIndex(ctx)
			if err == nil && description.Profiles != int64(profiles) {
				return errors.New("the dataset does not hold the file's profiles")
			}
			return err
		}),
	)
	_, took.peakMemory = s.memory()
	return took, err
}
