package audience

import (
	"context"
	"fmt"

	"lasso/internal/access"
	"lasso/internal/catalog"
	"lasso/internal/fault"
	"lasso/query"
	"lasso/storage"
)

// knownHidden is hides without an engine. It is not sure if the field has yet to be read.
func (s *Service) knownHidden(ctx context.Context, q *question, f field) (hidden, sure bool) {
	if access.From(ctx).May(access.Read) {
		return false, true
	}
	if declared, found := s.Identifying[q.snapshot.Name][f.String()]; found {
		return declared, true
	}
	if dataset, _ := s.doubt(q.snapshot, f); dataset != "" {
		return true, true
	}
	if t := f.slot.Fields(q.snapshot.Schema)[f.name].Type; t != query.String && t != query.Integer {
		return false, true
	}
	return s.verdicts.recall(q.snapshot, f)
}

// hides reports whether a tag's values must be kept from the caller. Call it from a request's work.
func (s *Service) hides(ctx context.Context, q *question, engine storage.Engine, tag string) (bool, error) {
	if hidden, sure := s.knownHidden(ctx, q, tagField(tag)); sure {
		return hidden, nil
	}
	found, err := tagVariety(ctx, engine, q.snapshot.Schema, tag)
	return err != nil || s.verdicts.reach(q.snapshot, tagField(tag), found), err
}

// refuseHidden refuses a caller from whom a field's values are kept. at, which may be nil, named the field.
func (s *Service) refuseHidden(ctx context.Context, q *question, f field, at *query.JSON) (err error) {
	hidden, sure := s.knownHidden(ctx, q, f)
	switch {
	case sure:
	case f.slot == catalog.ProfileSlot:
		_, err = s.run(ctx, q, q.started, func(ctx context.Context, engine storage.Engine) (err error) {
			hidden, err = s.hides(ctx, q, engine, f.name)
			return err
		})
	default:
		err = s.WarehousePool.Do(ctx, func() error {
			found, err := s.propertyVariety(ctx, q.snapshot, f)
			hidden = err != nil || s.verdicts.reach(q.snapshot, f, found)
			return err
		})
	}
	if err != nil || !hidden {
		return err
	}
	return pointedAt(at, fault.New(fault.Forbidden, "identifying_tag", `a key without the read scope may only ask "exists" of %s, %s`, query.Excerpt(f.String()), s.whyHidden(q.snapshot, f)))
}

func (s *Service) whyHidden(snapshot *catalog.Snapshot, f field) string {
	dataset, name := s.doubt(snapshot, f)
	switch {
	case dataset == "" || s.Identifying[snapshot.Name][f.String()]:
		return "as its values identify people"
	case dataset == snapshot.Name:
		return fmt.Sprintf("while the config file marks %s as identifying and the dataset has no such tag or property%s", query.Excerpt(name), query.Suggest(name, fieldNames(snapshot.Schema)))
	}
	return fmt.Sprintf("while the config file marks it as identifying in dataset %q, which does not exist", dataset)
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
		for _, property := range testedProperties(spot) {
			if err := s.refuseHidden(ctx, q, property, spot.At); err != nil {
				return err
			}
		}
	}
	for _, leaf := range tagLeaves(q.parser.Spots()) {
		if !leaf.set.All {
			if err := s.refuseHidden(ctx, q, tagField(leaf.tag), leaf.at); err != nil {
				return err
			}
		}
	}
	if at := q.body.Get("tag"); at != nil {
		if tag, _, err := q.parser.Tag(at); err == nil {
			return s.refuseHidden(ctx, q, tagField(tag), at)
		}
	}
	return nil
}

// testedProperties lists the properties whose values one of the request's own leaves tests or sums.
func testedProperties(spot query.Spot) (tested []field) {
	if spot.At.Get("segment") != nil {
		return nil
	}
	add := func(kind storage.Kind, owner string, where query.Node) {
		query.EachLeaf(where, func(leaf query.Node) {
			if match, ok := leaf.(query.Match); ok && !match.Set.All {
				tested = append(tested, field{catalog.Slot{Kind: kind, Name: owner}, match.Tag})
			}
		})
	}
	switch leaf := spot.Node.(type) {
	case query.Event:
		add(storage.Events, leaf.Name, leaf.Where)
		for _, sum := range leaf.Sums {
			add(storage.Events, leaf.Name, query.Match{Tag: sum.Property})
		}
	case query.Sequence:
		for _, step := range leaf.Steps {
			add(storage.Events, step.Name, step.Where)
		}
	case query.Join:
		add(storage.Links, leaf.Relation, leaf.Where)
	}
	return tested
}
