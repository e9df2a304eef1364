package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/query"
)

func TestADailyRunComesOnceADayInTheDatasetsZone(t *testing.T) {
	for _, c := range []struct {
		zone, line string
		runs       []string
	}{
		{"Asia/Shanghai", "30 9 * * *", []string{"2024-01-01T01:30:00Z", "2024-01-02T01:30:00Z"}},
		{"America/New_York", "30 2 * * *", []string{"2024-03-09T07:30:00Z", "2024-03-10T07:30:00Z", "2024-03-11T06:30:00Z"}},
		{"America/New_York", "30 1 * * *", []string{"2024-11-02T05:30:00Z", "2024-11-03T05:30:00Z", "2024-11-04T06:30:00Z"}},
		{"Europe/Berlin", "30 2 * * *", []string{"2024-03-30T01:30:00Z", "2024-03-31T01:30:00Z", "2024-04-01T00:30:00Z"}},
	} {
		zone, err := query.LoadZone(c.zone)
		require.NoError(t, err)
		at, err := time.Parse(time.RFC3339, c.runs[0])
		require.NoError(t, err)
		for _, want := range c.runs[1:] {
			at, err = nextRun(c.line, zone, at)
			require.NoError(t, err)
			assert.Equal(t, want, at.Format(time.RFC3339), c.zone)
		}
	}
}
