package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lasso/api/client"
	"lasso/bench/dataset"
	"lasso/bench/measure"
	"lasso/bench/peer"
	"lasso/bench/workload"
	"lasso/internal/export"
	"lasso/query"
)

// exports times export jobs, and then counts beside one.
func (s standardStage) exports(ctx context.Context) error {
	exporting := measure.Contender{
		Name: indexName,
		Prepare: func(question workload.Question) []measure.Call {
			return []measure.Call{func(ctx context.Context) ([]byte, error) { return s.export(ctx, question) }}
		},
		Read: func(_ workload.Question, job []byte) (string, error) { return s.takeExport(ctx, job) },
	}
	results, err := s.race(ctx, []workload.Case{workload.TwoPercent, workload.Half}, exporting, s.wide(), s.wideSynced())
	if err != nil {
		return err
	}
	s.page.heading(3, "Exports")
	s.page.text("An export job against ClickHouse writing the same ids to a file on its server. Both write the whole text and leave it to the " +
		"operating system. Before its job ends, Lasso also checksums the text and syncs a compact copy of the ids, from which a crash is repaired. " +
		"The last two columns, which set no target, have ClickHouse's file synced.")
	s.page.results(results, timesOf(indexName), timesOf(peer.WideName), ratioOf("Ratio", indexName, peer.WideName), timesOf(syncedName), ratioOf("Ratio", indexName, syncedName))
	for _, result := range results {
		bound := map[string]float64{workload.TwoPercent.Name: 10, workload.Half.Name: 2}[result.Name]
		s.figures.more = append(s.figures.more, atLeast("Export of "+result.Name, peer.WideName, bound, result.Ratio(indexName, peer.WideName)))
	}
	return s.countsBesideExport(ctx)
}

const syncedName = peer.WideName + ", synced"

// wideSynced is the peer when its file too must outlast a crash.
func (s standardStage) wideSynced() measure.Contender {
	wide := s.wide()
	return measure.Contender{Name: syncedName, Read: wide.Read, Prepare: func(question workload.Question) []measure.Call {
		calls := wide.Prepare(question)
		for i, write := range calls {
			calls[i] = func(ctx context.Context) ([]byte, error) {
				answer, err := write(ctx)
				return answer, errors.Join(err, export.SyncPath(s.idsFile()))
			}
		}
		return calls
	}}
}

func (s standardStage) export(ctx context.Context, question workload.Question) ([]byte, error) {
	return s.server.Post(ctx, "exports?wait=true", mustJSON(client.Query{Where: s.where(question), Engine: "index"}))
}

func exportOf(job []byte) (client.Export, error) {
	var finished struct{ Result client.Export }
	err := json.Unmarshal(job, &finished)
	return finished.Result, err
}

// takeExport joins an export's parts without their headers, as the peer's file is, and deletes the export.
func (s standardStage) takeExport(ctx context.Context, job []byte) (string, error) {
	export, err := exportOf(job)
	if err != nil {
		return "", err
	}
	file, err := os.Create(s.idsFile())
	if err != nil {
		return "", err
	}
	for _, part := range export.Files {
		var text bytes.Buffer
		err = errors.Join(err, s.server.Download(ctx, export.ID, part, &text))
		_, failure := file.Write(bytes.TrimPrefix(text.Bytes(), []byte("id\n")))
		err = errors.Join(err, failure)
	}
	if err = errors.Join(err, file.Close(), s.server.DeleteExport(ctx, export.ID)); err != nil {
		return "", err
	}
	return measure.TakeFile(s.idsFile())
}

// countsBesideExport has one client count without a pause, first alone and then while exports run one after another.
func (s standardStage) countsBesideExport(ctx context.Context) error {
	questions := workload.Campaign.Questions(s.seed+7, 40*s.requests)
	idle, err := s.askTogether(ctx, 1, questions)
	if err != nil {
		return err
	}
	var counting errgroup.Group
	var busy *crowd
	var counted atomic.Bool
	counting.Go(func() (err error) {
		defer counted.Store(true)
		busy, err = s.askTogether(ctx, 1, questions)
		return err
	})
	var made []client.Export
	for len(made) == 0 || err == nil && !counted.Load() {
		job, failure := s.export(ctx, workload.Half.Questions(s.seed, 1)[0])
		export, unread := exportOf(job)
		made, err = append(made, export), errors.Join(failure, unread)
	}
	err = errors.Join(err, counting.Wait())
	for i := 0; i < len(made) && err == nil; i++ {
		err = s.server.DeleteExport(ctx, made[i].ID)
	}
	if err != nil {
		return err
	}
	for i, answer := range busy.answers {
		if answer != "" && idle.answers[i] != "" && answer != idle.answers[i] {
			return fmt.Errorf("a count was %q alone and %q beside an export", idle.answers[i], answer)
		}
	}
	asked := func(c *crowd) measure.Times {
		return slices.DeleteFunc(c.times, func(took time.Duration) bool { return took == 0 })
	}
	alone, beside := asked(idle), asked(busy)
	s.page.text("One client counts %q without a pause. Beside it ran %d exports of %s ids each.", workload.Campaign.Name, len(made), grouped(int(made[0].Rows)))
	s.page.table([]string{"Counts", "Requests", "Time", "99th percentile"},
		[]string{"Alone", grouped(len(alone)), spread(alone), alone.Percentile(99).Round(time.Microsecond).String()},
		[]string{"Beside an export", grouped(len(beside)), spread(beside), beside.Percentile(99).Round(time.Microsecond).String()})
	s.figures.more = append(s.figures.more, atMost("Count p99 during an export", 3, "x the time", quotient(beside.Percentile(99), alone.Percentile(99))))
	return nil
}

const (
	savedSegments = 100
	lookers       = 8
)

func segmentName(i int) string { return fmt.Sprintf("segment-%03d", i) }

// lookups saves segments, times lookups of single profiles, and deletes the segments again.
func (s standardStage) lookups(ctx context.Context) (err error) {
	rules := workload.TwoPercent.Questions(s.seed, savedSegments/4)
	rules = append(rules, workload.Campaign.Questions(s.seed, savedSegments-len(rules))...)
	for i, rule := range rules {
		if _, err := s.server.SaveSegment(ctx, segmentName(i), client.SegmentEdit{Where: s.where(rule)}); err != nil {
			return err
		}
	}
	rate, err := s.lookUp(ctx)
	if err == nil {
		err = s.checkLookups(ctx, rules)
	}
	for i := 0; i < len(rules) && err == nil; i++ {
		_, err = s.server.DeleteSegment(ctx, segmentName(i))
	}
	s.page.heading(3, "Lookups")
	s.page.text("With %d saved segments, %d clients looked up %s profiles a second, each with its tags and its segments. The clients share the cores with the server.",
		len(rules), lookers, grouped(int(rate)))
	s.figures.more = append(s.figures.more, target{work: "One-profile lookups with 100 segments", bound: 10_000, unit: " a second", measured: rate})
	return err
}

func (s standardStage) scatteredID(turn int) query.ID {
	const stride = 2_654_435_761
	return query.ID{Number: dataset.ID(turn * stride % s.size)}
}

func (s standardStage) lookUp(ctx context.Context) (perSecond float64, _ error) {
	var clients errgroup.Group
	var turns atomic.Int64
	start := time.Now()
	for range lookers {
		clients.Go(func() (err error) {
			for first := true; err == nil && (first || time.Since(start) < 2*s.budget.Time); first = false {
				_, err = s.server.Profile(ctx, s.scatteredID(int(turns.Add(1))).String())
			}
			return err
		})
	}
	err := clients.Wait()
	return float64(turns.Load()) / time.Since(start).Seconds(), err
}

// checkLookups compares some profiles' segments with the ids that the index lists for each rule.
func (s standardStage) checkLookups(ctx context.Context, rules []workload.Question) error {
	var sample query.IDs
	for turn := range 50 {
		sample = append(sample, s.scatteredID(turn))
	}
	sample = query.SortIDs(sample)
	want := map[string][]string{}
	for i, rule := range rules {
		var ids bytes.Buffer
		where := s.where(workload.Question{Where: query.And{sample, rule.Where}})
		if err := s.server.AllIDs(ctx, client.IDsQuery{Query: client.Query{Where: where}}, &ids); err != nil {
			return err
		}
		for lines := bufio.NewScanner(&ids); lines.Scan(); {
			want[lines.Text()] = append(want[lines.Text()], segmentName(i))
		}
	}
	for _, id := range sample {
		profile, err := s.server.Profile(ctx, id.String())
		if err != nil {
			return err
		}
		if !slices.Equal(profile.Segments, want[id.String()]) {
			return fmt.Errorf("profile %s is in %v by its lookup, and in %v by their ids", id, profile.Segments, want[id.String()])
		}
	}
	return nil
}
