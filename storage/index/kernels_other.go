//go:build !amd64

package index

import "unsafe"

func fastestKernels() kernelSet { return portableKernels }

func prefetch(unsafe.Pointer, int) {}
