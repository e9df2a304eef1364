package query

import (
	"cmp"
	"slices"
	"time"
)

// MaxItems bounds the items of one tag of one profile.
const MaxItems = 100_000

// IsMissing reports whether the value is null, "" or [].
func (j *JSON) IsMissing() bool { return j.IsNull() || j.IsEmptyList() || j.isString() && j.text == "" }

// Row reads an object of tags or properties. One that is missing maps to no items.
func (j *JSON) Row(fields Fields, zone *time.Location) (Row, error) {
	members, err := j.Members()
	if err != nil {
		return nil, err
	}
	return readRow(members, fields, zone)
}

// Properties is Row for an event, where what is missing says nothing, so its name need not be known.
func (j *JSON) Properties(fields Fields, zone *time.Location) (Row, error) {
	members, err := j.Members()
	if err != nil {
		return nil, err
	}
	return readRow(slices.DeleteFunc(slices.Clone(members), (*JSON).IsMissing), fields, zone)
}

func readRow(members []*JSON, fields Fields, zone *time.Location) (Row, error) {
	row := make(Row, len(members))
	for _, member := range members {
		tag, err := scope{fields: fields}.find(member.key, member)
		if err != nil {
			return nil, err
		}
		if row[member.key], err = member.Items(tag, zone); err != nil {
			return nil, err
		}
	}
	return row, nil
}

// Items reads a tag's items in ascending order: a value or, for a multi tag, a list of values and
// {"value", "weight"} objects. A value given twice keeps its higher weight.
func (j *JSON) Items(tag Tag, zone *time.Location) ([]Item, error) {
	entries := []*JSON{j}
	if j.IsList() && tag.Multi || j.IsEmptyList() {
		entries = j.children
	}
	if len(entries) > MaxItems {
		return nil, j.Errorf(CodeTooLarge, "a tag holds at most %d items", MaxItems)
	}
	items := make([]Item, 0, len(entries))
	for _, entry := range entries {
		item, present, err := entry.item(tag, zone)
		if err != nil {
			return nil, err
		}
		if present {
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(a.Value.Compare(b.Value), cmp.Compare(b.Weight, a.Weight)) })
	return slices.CompactFunc(items, func(a, b Item) bool { return a.Value == b.Value }), nil
}

func (j *JSON) item(tag Tag, zone *time.Location) (item Item, present bool, err error) {
	value := j
	item.Weight = 1
	if tag.Multi {
		if value, err = longForm(j, "value", "weight"); err != nil {
			return item, false, err
		}
		if at := j.Get("weight"); at != nil && !at.IsNull() {
			weight, err := at.Value(Number, zone)
			if err != nil {
				return item, false, err
			}
			item.Weight = KeyNumber(weight.Key)
		}
	}
	if value.IsNull() || value.isString() && value.text == "" {
		return item, false, nil
	}
	item.Value, err = value.Value(tag.Type, zone)
	return item, true, err
}

// Value reads one stored value of a type.
func (j *JSON) Value(t Type, zone *time.Location) (Value, error) {
	if err := j.spells(t); err != nil {
		return Value{}, err
	}
	value, err := ParseValue(t, j.text, zone)
	if err != nil {
		return Value{}, j.Invalid(err)
	}
	return value, nil
}

// Tag gives the kind of tag that can hold a value and any later one like it: a number is never
// taken for an integer, as the next may have a fraction.
func (j *JSON) Tag() Tag {
	sample := j
	if j.IsList() && len(j.children) > 0 {
		sample = cmp.Or(j.children[0].Get("value"), j.children[0])
	}
	switch {
	case sample.isNumber():
		return Tag{Number, j.IsList()}
	case sample.isBoolean():
		return Tag{Boolean, j.IsList()}
	}
	return Tag{String, j.IsList()}
}
