package service

import (
	"context"

	"github.com/spf13/pflag"
)

// segmentParts are the use cases of saved segments and exports.
type segmentParts struct{}

// ExportConfig is the settings of exports.
type ExportConfig struct{}

// ExportSections are their parts of the config file.
type ExportSections struct{}

func defaultExports() ExportConfig { return ExportConfig{} }

func (c *ExportConfig) addFlags(*pflag.FlagSet) {}

func (s *Service) openSegments(context.Context, Config) error { return nil }
