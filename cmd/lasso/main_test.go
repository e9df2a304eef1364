package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandRefusesAMisspeltSetting(t *testing.T) {
	data := t.TempDir()
	listKeys := func(config string) (code int, output string) {
		path, text := filepath.Join(data, "lasso.yaml"), &sharedText{}
		require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
		return execute(t.Context(), []string{"keys", "list", "--data", data, "--config", path}, nil, text, text), text.String()
	}
	code, output := listKeys("{listen: x, server: y, dataset: z, identifying: {d: {email: true}}}")
	assert.Zero(t, code, output)
	_, output = listKeys("stat: mysql://elsewhere")
	assert.Contains(t, output, `did you mean "state"?`)
	t.Setenv("LASSO_STAT", "mysql://elsewhere")
	_, output = listKeys("")
	assert.Contains(t, output, "did you mean LASSO_STATE?")
}
