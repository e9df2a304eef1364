package measure

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/cpuid/v2"
)

// Processor names the CPU, its cores in use and its widest vectors.
func Processor() string {
	vectors := "no wide vectors"
	switch {
	case cpuid.CPU.Has(cpuid.AVX512F):
		vectors = "AVX-512"
	case cpuid.CPU.Has(cpuid.AVX2):
		vectors = "AVX2"
	case cpuid.CPU.Has(cpuid.ASIMD):
		vectors = "NEON"
	}
	return fmt.Sprintf("%s, %d cores, %s", cpuid.CPU.BrandName, runtime.GOMAXPROCS(0), vectors)
}

// Bandwidth is the bytes a second at which all cores together read a buffer of the size, at best.
func Bandwidth(size int) float64 {
	memory := bytes.Repeat([]byte{1}, size)
	var times Times
	for range 5 {
		var cores sync.WaitGroup
		start := time.Now()
		for part := range slices.Chunk(memory, size/runtime.GOMAXPROCS(0)) {
			cores.Go(func() { runtime.KeepAlive(bytes.IndexByte(part, 0)) }) // The runtime's vector scan.
		}
		cores.Wait()
		times = append(times, time.Since(start))
	}
	return float64(size) / slices.Min(times).Seconds()
}

// InstalledMemory is the machine's, in bytes; 0 where the system does not tell.
func InstalledMemory() int64 { return procBytes("/proc/meminfo", "MemTotal") }

// Memory is what a process holds now and the most it has held, in bytes, mapped files included; 0
// where the system does not tell.
func Memory(pid int) (resident, peak int64) {
	status := fmt.Sprintf("/proc/%d/status", pid)
	return procBytes(status, "VmRSS"), procBytes(status, "VmHWM")
}

func procBytes(path, key string) int64 {
	text, _ := os.ReadFile(path) // Only Linux has these files.
	_, value, _ := strings.Cut(string(text), key+":")
	var kibibytes int64
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		return 0
	}
	return kibibytes << 10
}
