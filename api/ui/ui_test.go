package ui_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/api/ui"
)

func fetch(path, etag string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	ui.Handler().ServeHTTP(reply, request)
	return reply
}

func staticFiles(t *testing.T) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir("static", func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[strings.TrimPrefix(filepath.ToSlash(path), "static/")] = string(content)
		}
		return err
	}))
	return files
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	assert.Contains(t, fetch("/", "").Body.String(), "<title>Lasso</title>")
	for name, content := range staticFiles(t) {
		reply := fetch(ui.Prefix+name, "")
		assert.Equal(t, content, reply.Body.String())
		assert.NotEmpty(t, reply.Header().Get("Content-Type"), name)
		assert.Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
		assert.Equal(t, http.StatusNotModified, fetch(ui.Prefix+name, reply.Header().Get("ETag")).Code)
		assert.NotRegexp(t, `https?://`, strings.ReplaceAll(content, "http://www.w3.org/2000/svg", ""), "%s names an outside address", name)
	}
	for _, path := range []string{"/ui/", "/ui/lib", "/ui/../ui.go", "/main.js"} {
		assert.Equal(t, http.StatusNotFound, fetch(path, "").Code, path)
	}
}

// The type checker sees to it that each phrase in use is translated.
func TestEachTranslationIsInUseAndKeepsItsPlaceholders(t *testing.T) {
	files, used := staticFiles(t), map[string]bool{}
	for _, content := range files {
		for _, call := range regexp.MustCompile(`\bt\(\s*'([^']*)'`).FindAllStringSubmatch(content, -1) {
			used[call[1]] = true
		}
	}
	entries := regexp.MustCompile(`(?m)^  (?:'([^']*)'|(\w+)):\s+'([^']*)',$`).FindAllStringSubmatch(files["lib/chinese.js"], -1)
	require.Len(t, entries, len(used))
	placeholders := regexp.MustCompile(`\{\d\}`)
	for _, entry := range entries {
		english, chinese := entry[1]+entry[2], entry[3]
		assert.True(t, used[english], "%q is not used", english)
		assert.ElementsMatch(t, placeholders.FindAllString(english, -1), placeholders.FindAllString(chinese, -1), english)
	}
}
