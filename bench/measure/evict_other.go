//go:build !linux

package measure

import (
	"errors"
	"os"
)

func evict(*os.File) error { return errors.ErrUnsupported }
