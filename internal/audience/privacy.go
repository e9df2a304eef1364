package audience

import (
	"context"
	"sync"
	"time"

	"lasso/internal/access"
	"lasso/internal/catalog"
	"lasso/internal/fault"
	"lasso/query"
	"lasso/storage"
)

// Identifying says, by dataset and tag, whether a tag's values identify people. A string or integer
// tag that it leaves out does so if its values are nearly unique.
type Identifying map[string]map[string]bool

// verdicts remembers which tags are nearly unique, since finding out reads the whole tag.
type verdicts struct{ known sync.Map }

type verdictKey struct{ dataset, tag string }

type verdict struct {
	unique           bool
	generation       string
	backlog, holders int64
	at               time.Time
}

// verdictLife allows for an attached table that changes with no refresh.
const verdictLife = 10 * time.Minute

// holds reports whether too little has changed since for the verdict to be far wrong.
func (v verdict) holds(snapshot *catalog.Snapshot) bool {
	changes := snapshot.Backlog - v.backlog
	return v.generation == snapshot.Profiles.Generation && 0 <= changes && changes <= v.holders/10 && time.Since(v.at) < verdictLife
}

// knownHidden is hides without an engine. It is not sure if the tag has yet to be read.
func (s *Service) knownHidden(ctx context.Context, q *question, tag string) (hidden, sure bool) {
	if access.From(ctx).May(access.Read) {
		return false, true
	}
	if declared, found := s.Identifying[q.snapshot.Name][tag]; found {
		return declared, true
	}
	if t := q.snapshot.Schema.Tags[tag].Type; t != query.String && t != query.Integer {
		return false, true
	}
	stored, _ := s.verdicts.known.Load(verdictKey{q.snapshot.Name, tag})
	last, found := stored.(verdict)
	return last.unique, found && last.holds(q.snapshot)
}

// hides reports whether a tag's values must be kept from the caller. Call it from a request's work.
func (s *Service) hides(ctx context.Context, q *question, engine storage.Engine, tag string) (bool, error) {
	if hidden, sure := s.knownHidden(ctx, q, tag); sure {
		return hidden, nil
	}
	const placeholders = 3
	spread, err := valueCounts(ctx, engine, tag, query.ValueSet{All: true}, placeholders)
	if err != nil {
		return true, err
	}
	found := verdict{
		unique:     nearlyUnique(spread, q.snapshot.Schema.Tags[tag].Multi),
		generation: q.snapshot.Profiles.Generation, backlog: q.snapshot.Backlog, holders: spread.Audience - spread.Missing, at: time.Now(),
	}
	s.verdicts.known.Store(verdictKey{q.snapshot.Name, tag}, found)
	return found.unique, nil
}

// nearlyUnique reports whether a tag has more than one value for every two profiles that hold it.
// The commonest values may be placeholders such as "none", so it also tries without them.
func nearlyUnique(spread storage.Distribution, multi bool) bool {
	const manyValues = 100
	values, holders := spread.Distinct, spread.Audience-spread.Missing
	if values >= manyValues && !multi {
		for _, common := range spread.Rows {
			values, holders = values-1, holders-common.Audience
		}
	}
	return 2*values > holders
}

// refuseHidden refuses a caller from whom a tag's values are kept. at, which may be nil, named the tag.
func (s *Service) refuseHidden(ctx context.Context, q *question, tag string, at *query.JSON) (err error) {
	hidden, sure := s.knownHidden(ctx, q, tag)
	if !sure {
		_, err = s.run(ctx, q, q.started, func(ctx context.Context, engine storage.Engine) (err error) {
			hidden, err = s.hides(ctx, q, engine, tag)
			return err
		})
	}
	if err != nil || !hidden {
		return err
	}
	return pointedAt(at, fault.New(fault.Forbidden, "identifying_tag", `the values of tag %s identify people, so a key without the read scope may only ask "exists" of it`, query.Excerpt(tag)))
}

func pointedAt(at *query.JSON, err error) error {
	refusal := fault.Of(err)
	if at != nil {
		refusal.Pointer = at.Pointer()
	}
	return refusal
}

// screen keeps a caller that may only count from naming people, and from spelling out an identifying
// value with one count after another.
func (s *Service) screen(ctx context.Context, q *question) error {
	caller := access.From(ctx)
	if caller.May(access.Read) {
		return nil
	}
	for _, spot := range q.parser.Spots() {
		if spot.At.Get("ids") != nil || spot.At.Get("bucket") != nil { // A few buckets, each of its own salt, single out any id.
			return pointedAt(spot.At, caller.Need(access.Read, `a condition with "ids" or "bucket"`))
		}
	}
	for _, leaf := range tagLeaves(q.parser.Spots()) {
		if !leaf.set.All {
			if err := s.refuseHidden(ctx, q, leaf.tag, leaf.at); err != nil {
				return err
			}
		}
	}
	if at := q.body.Get("tag"); at != nil {
		if tag, _, err := q.parser.Tag(at); err == nil {
			return s.refuseHidden(ctx, q, tag, at)
		}
	}
	return nil
}
