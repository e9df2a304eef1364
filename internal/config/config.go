// Package config gives flags two more sources: LASSO_* variables and one YAML file. A flag on the
// command line wins over a variable, and a variable over the file.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"lasso/query"
)

const fileFlag = "config"

func variable(flag string) string { return "LASSO_" + strings.ToUpper(key(flag)) }

// key is a flag's name in the file, where dashes and underscores are alike.
func key(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// Apply fills the flags that the command line left unset.
func Apply(flags *pflag.FlagSet) error {
	err := fill(flags, func(flag string) (string, string, bool) {
		value := os.Getenv(variable(flag))
		return value, variable(flag), value != ""
	})
	if err != nil {
		return err
	}
	path, file, err := read(flags)
	if err != nil {
		return err
	}
	return fill(flags, func(flag string) (string, string, bool) {
		node, found := file[key(flag)]
		return node.Value, fmt.Sprintf("%s, line %d", path, node.Line), found
	})
}

func fill(flags *pflag.FlagSet, find func(flag string) (value, source string, found bool)) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if value, source, found := find(flag.Name); found && !flag.Changed {
			if refused := flags.Set(flag.Name, value); refused != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", source, refused))
			}
		}
	})
	return err
}

func read(flags *pflag.FlagSet) (path string, settings map[string]yaml.Node, err error) {
	if flag := flags.Lookup(fileFlag); flag != nil {
		path = flag.Value.String()
	}
	var written map[string]yaml.Node
	if err := decode(path, &written); err != nil {
		return path, nil, err
	}
	settings = map[string]yaml.Node{}
	for name, node := range written {
		settings[key(name)] = node
	}
	return path, settings, nil
}

func decode(path string, into any) error {
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// clientKeys may stand in a server's file too, so that one file serves both.
var clientKeys = []string{"server", "key"}

// Sections reads the parts of the file that no flag covers into the fields of a struct. It refuses
// any other key that is not one of the flags, so a misspelt setting cannot pass unnoticed.
func Sections[T any](flags *pflag.FlagSet) (T, error) {
	var file struct {
		Sections T                    `yaml:",inline"`
		Flags    map[string]yaml.Node `yaml:",inline"`
	}
	path, _, err := read(flags)
	if err == nil {
		err = decode(path, &file)
	}
	known := slices.Clone(clientKeys)
	flags.VisitAll(func(flag *pflag.Flag) { known = append(known, key(flag.Name)) })
	for name, node := range file.Flags {
		if !slices.Contains(known, key(name)) {
			err = errors.Join(err, fmt.Errorf("%s, line %d: unknown setting %q%s", path, node.Line, name, query.Suggest(name, known)))
		} else if node.Kind != yaml.ScalarNode {
			err = errors.Join(err, fmt.Errorf("%s, line %d: %s takes a single value", path, node.Line, name))
		}
	}
	return file.Sections, err
}
