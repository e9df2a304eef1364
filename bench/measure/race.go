// Package measure times systems on the same questions and compares their answers.
package measure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"lasso/bench/workload"
)

// Call asks one prepared question, and returns once the answer's bytes have arrived.
type Call func(ctx context.Context) ([]byte, error)

// Contender is a system under measurement.
type Contender struct {
	Name string
	// Prepare returns the ways to ask a question, or none if the design cannot answer it. The way
	// that is fastest while warming up is the one measured.
	Prepare func(workload.Question) []Call
	// Warm, if set, readies what the warm-up may not reach, such as the data of other constants.
	Warm func() error
	// Read, if set, brings an answer to the common form: tab-separated lines, or a file's checksum.
	Read func(question workload.Question, answer []byte) (string, error)
}

// Budget bounds the time that one contender spends on one case.
type Budget struct {
	Time  time.Duration
	Least int // samples, unless they outlast patience
}

// patience cuts off a question of the warm-up, and a slow contender's samples once it has one.
const patience = 3 * time.Second

// Result holds each contender's times, in the order of the questions.
type Result struct {
	Name     string
	Question workload.Question // the first
	Times    map[string]Times
}

// Race asks each contender the questions in order until its budget is spent, after a few to warm up.
// The others go no further than the first did, and each of their answers must equal the first's.
func Race(ctx context.Context, name string, questions []workload.Question, budget Budget, contenders ...Contender) (Result, error) {
	warmUps := max(1, len(questions)/5)
	warmUp, questions := questions[:warmUps], questions[warmUps:]
	result := Result{Name: name, Question: warmUp[0], Times: map[string]Times{}}
	var expected []string
	for place, contender := range contenders {
		if len(contender.Prepare(warmUp[0])) == 0 {
			continue
		}
		times, answers, err := contender.run(ctx, warmUp, questions, budget)
		if err != nil {
			return result, fmt.Errorf("%s: %s: %w", name, contender.Name, err)
		}
		if place == 0 {
			expected, questions = answers, questions[:len(answers)]
		}
		for i, answer := range answers {
			if answer != expected[i] {
				return result, fmt.Errorf("%s: the answers differ: %s gave %.200q and %s gave %.200q to %.500s",
					name, contenders[0].Name, expected[i], contender.Name, answer, fmt.Sprint(questions[i]))
			}
		}
		result.Times[contender.Name] = times
	}
	return result, nil
}

func (c Contender) run(ctx context.Context, warmUp, questions []workload.Question, budget Budget) (times Times, answers []string, err error) {
	if c.Warm != nil {
		if err := c.Warm(); err != nil {
			return nil, nil, err
		}
	}
	way, err := c.fastestWay(ctx, warmUp, budget.Time/4)
	if err != nil {
		return nil, nil, err
	}
	for _, question := range questions {
		if spent := times.Total(); spent >= budget.Time && (len(times) >= budget.Least || spent >= patience) {
			break
		}
		took, answer, err := c.Ask(ctx, question, way)
		if err != nil {
			return nil, nil, err
		}
		times, answers = append(times, took), append(answers, answer)
	}
	return times, answers, nil
}

func (c Contender) fastestWay(ctx context.Context, questions []workload.Question, limit time.Duration) (int, error) {
	ways := make([]Times, len(c.Prepare(questions[0])))
	start := time.Now()
	for _, question := range questions {
		for way := range ways {
			bounded, cancel := context.WithTimeout(ctx, patience)
			took, _, err := c.Ask(bounded, question, way)
			if cancel(); err != nil && took < patience*9/10 { // An engine's own clock may run out a little sooner.
				return 0, err
			}
			ways[way] = append(ways[way], took)
		}
		if time.Since(start) >= limit {
			break
		}
	}
	fastest := 0
	for way, times := range ways {
		if times.Median() < ways[fastest].Median() {
			fastest = way
		}
	}
	return fastest, nil
}

// Ask times one question. Writing the request and reading the answer are not on the clock.
func (c Contender) Ask(ctx context.Context, question workload.Question, way int) (time.Duration, string, error) {
	call := c.Prepare(question)[way]
	start := time.Now()
	raw, err := call(ctx)
	took := time.Since(start)
	if err != nil || c.Read == nil {
		return took, string(raw), err
	}
	answer, err := c.Read(question, raw)
	return took, answer, err
}

// Ratio says how many times faster one contender was than another, by their medians over the
// questions that both answered. It is 0 if either did not take part.
func (r Result) Ratio(contender, against string) float64 {
	ours, theirs := r.Times[contender], r.Times[against]
	both := min(len(ours), len(theirs))
	if both == 0 {
		return 0
	}
	return float64(theirs[:both].Median()) / float64(ours[:both].Median())
}

// Times are the samples of one measurement.
type Times []time.Duration

// Total is their sum.
func (t Times) Total() (total time.Duration) {
	for _, took := range t {
		total += took
	}
	return total
}

// Median is the 50th percentile.
func (t Times) Median() time.Duration { return t.Percentile(50) }

// Percentile is by nearest rank, so the 99th of fewer than a hundred samples is the slowest.
func (t Times) Percentile(p int) time.Duration {
	if len(t) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(t))[(len(t)*p+99)/100-1]
}

// GeometricMean is 0 for no ratios.
func GeometricMean(ratios []float64) float64 {
	if len(ratios) == 0 {
		return 0
	}
	logs := 0.0
	for _, ratio := range ratios {
		logs += math.Log(ratio)
	}
	return math.Exp(logs / float64(len(ratios)))
}

// TakeFile returns a checksum of the file, to compare, and removes it, so that the next writer
// neither pays for clearing it nor passes by doing nothing.
func TakeFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := xxhash.New()
	size, err := io.Copy(hash, file)
	return fmt.Sprintf("%d bytes, hash %x", size, hash.Sum64()), errors.Join(err, os.Remove(path))
}
