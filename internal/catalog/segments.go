package catalog

// Segments is what a definition holds of the dataset's saved segments.
type Segments struct{}

// Sticky reports whether live updates of a tag outlast any load.
func (d *Definition) Sticky(tag string) bool { return d.Schema.Sticky[tag] }
