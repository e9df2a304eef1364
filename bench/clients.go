package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lasso/api/client"
	"lasso/bench/measure"
	"lasso/bench/workload"
)

// clients has several callers ask at once, each as soon as its last answer has come.
func (s standardStage) clients(ctx context.Context) error {
	var rows [][]string
	for round, callers := range []int{1, 8, 64} {
		questions := workload.Campaign.Questions(s.seed+uint64(2+round), 20*s.requests)
		crowd, err := s.askTogether(ctx, callers, questions)
		if err != nil {
			return err
		}
		if err := s.verify(ctx, questions, crowd.answers); err != nil {
			return err
		}
		times := slices.DeleteFunc(crowd.times, func(took time.Duration) bool { return took == 0 })
		rows = append(rows, []string{fmt.Sprint(callers), grouped(int(float64(len(times)) / crowd.took.Seconds())), spread(times), fmt.Sprint(crowd.refused.Load())})
	}
	s.page.heading(3, "Clients at once")
	s.page.text("Each asks for %q. The clients share the cores with the server.", workload.Campaign.Name)
	s.page.table([]string{"Clients", "Answers a second", "Time", "Refused with 429"}, rows...)
	return nil
}

// crowd holds a time and an answer for each question, both zero where there was none.
type crowd struct {
	times   measure.Times
	answers []string
	refused atomic.Int64
	took    time.Duration
}

func (s standardStage) askTogether(ctx context.Context, callers int, questions []workload.Question) (*crowd, error) {
	lasso, calls := s.index(), make([]measure.Call, len(questions))
	for i, question := range questions {
		calls[i] = lasso.Prepare(question)[0]
	}
	c, raw := &crowd{times: make(measure.Times, len(calls)), answers: make([]string, len(calls))}, make([][]byte, len(calls))
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	start := time.Now()
	for range callers {
		group.Go(func() error {
			for next := taken.Add(1) - 1; next < int64(len(calls)) && (next == 0 || time.Since(start) < 5*s.budget.Time); next = taken.Add(1) - 1 {
				asked := time.Now()
				switch answer, err := calls[next](ctx); {
				case client.HasStatus(err, http.StatusTooManyRequests):
					c.refused.Add(1)
				case err != nil:
					return err
				default:
					c.times[next], raw[next] = time.Since(asked), answer
				}
			}
			return nil
		})
	}
	err := group.Wait()
	c.took = time.Since(start)
	for i := 0; i < len(raw) && err == nil; i++ {
		if raw[i] != nil {
			c.answers[i], err = lasso.Read(questions[i], raw[i])
		}
	}
	return c, err
}

// verify compares as many of the answers with Roaring's as the time allows.
func (s standardStage) verify(ctx context.Context, questions []workload.Question, answers []string) error {
	roaring, err := s.roaring()
	if err != nil {
		return err
	}
	deadline := time.Now().Add(2 * s.budget.Time)
	for i, answer := range answers {
		if answer == "" {
			continue
		}
		_, expected, err := roaring.Contender().Ask(ctx, questions[i], 0)
		if err == nil && answer != expected {
			err = fmt.Errorf("the answers differ: Lasso gave %q and Roaring gave %q to %s", answer, expected, s.where(questions[i]))
		}
		if err != nil || time.Now().After(deadline) {
			return err
		}
	}
	return nil
}

// commands times whole runs of the CLI, from the start of the process to its end.
func (s standardStage) commands(ctx context.Context) error {
	const name = "lasso count, distribution or ids --all"
	cli := measure.Contender{Name: name, Read: s.read, Prepare: func(question workload.Question) []measure.Call {
		command, arguments := string(question.Kind), []string{"--where", string(s.where(question)), "--json"}
		switch question.Kind {
		case workload.Distribution:
			arguments = append(arguments, "--tag", question.Tag)
		case workload.AllIDs:
			command, arguments = "ids", append(arguments[:2], "--all", "--output", s.idsFile())
		}
		return []measure.Call{func(ctx context.Context) ([]byte, error) { return s.runClient(ctx, s.server, command, arguments...) }}
	}}
	results, err := s.race(ctx, []workload.Case{workload.Campaign, workload.Cities, workload.TwoPercent}, cli, s.index())
	if err == nil {
		s.page.heading(3, "The command line")
		s.page.results(results, timesOf(name), timesOf(indexName))
	}
	return err
}
